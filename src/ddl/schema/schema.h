/*
 * schema.h
 *	  The names and definitions of objects, the DDL lock, and writing the catalog.
 *
 * These are the tools of all other DDL code.  A change takes the DDL lock, names its objects by
 * objects.c, reads what other nodes need of them by definition.c and privileges.c, and records its
 * outcome on every node by catalog_write.c.
 */
#ifndef COLOCATE_SCHEMA_H
#define COLOCATE_SCHEMA_H

#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "lib/stringinfo.h"
#include "storage/lock.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"

/* --- catalog_write.c
 * Changes the catalog, on every node and in the user's transaction.
 *
 * The caller holds the DDL lock.
 */

/* Refuses a read-only transaction, and takes the DDL lock. */
extern void catalog_write_begin(const char *command);

/* One statement with text arguments, whose effect this backend's cache shows at once. */
extern void catalog_write(NodeSet nodes, const char *sql, int nargs, const char *const *args);

#define catalog_write_with(nodes, sql, ...)                                                        \
	catalog_write(nodes, sql, lengthof(((const char *[]){__VA_ARGS__})),                           \
				  (const char *[]){__VA_ARGS__})

/* An id for a new zone or table. */
extern int catalog_next_id(void);

/* Adds or replaces a table's row.  Each node finds the relation by its qualified name. */
extern void table_row_write(NodeSet nodes, const TableRow *row, const char *relation);
extern void table_row_delete(int id);

/* Arguments. */
extern char *int_argument(int64 value);
extern char *relation_argument(Oid relid);

/* --- ddl_lock.c: The one lock under which the cluster's shared objects change. */

/* Whether this transaction has had the lock on this node, even in a savepoint that is gone. */
extern bool ddl_lock_was_held_here(void);

/*
 * Takes the lock until the end of the transaction, and fails naming any member
 * that is down.  Call it before locking a shared object.  Cheap when repeated.
 */
extern void ddl_lock_acquire(void);

/*
 * Holds the lock only while a function runs, which should not take long.  The transaction needs
 * every member until it commits, but leaves no stamp.
 */
extern void ddl_lock_borrow(void (*work)(void *), void *arg);

/* For a statement that may turn out to be local: does nothing while a member is missing. */
extern void ddl_lock_acquire_if_possible(void);

/*
 * The same among the nodes that are not fenced, for work that leaves the schema
 * alone.  Returns false if the lock is taken and "wait" is not set.
 */
extern bool ddl_lock_acquire_for_placement(bool wait);

/* For a fenced node that is coming back: the lock here, if it is free. */
extern bool ddl_lock_try_here(void);

extern bool is_ddl_lock(const LOCKTAG *tag);

extern bool ddl_lock_is_taken(void);

/* Whether another transaction waits for this one's lock. */
extern bool ddl_lock_is_awaited(void);

/* Whether a prepared transaction holds it here. */
extern bool ddl_lock_is_prepared(void);

/* Ends the session that holds it here, which is doomed once a node has been fenced. */
extern void ddl_lock_evict_holder(void);

/* Every node but this one. */
extern NodeSet other_nodes(void);

/* Fails naming a member that is down or fenced.  The purpose starts a sentence. */
extern void require_all_nodes(const char *purpose);

/* --- definition.c: What another node needs in order to create an object. */

/* Steps of a later stage run once all the objects that travel together exist, by stage. */
#define STAGE_CREATE 0
#define STAGE_ALTER 1

typedef struct Step
{
	int64 stage;
	const char *sql;
	const struct Definition *definition; /* set while a late step waits */
} Step;

typedef struct Definition
{
	Oid classid;
	const char *reference; /* NULL if it has no name */
	const char *whole;	   /* for a part, the reference of its whole; else NULL */
	const char *owner;	   /* the role whose code its expressions are */
	const char *digest;	   /* NULL for a part */
	int64 id;			   /* see shared_id() */
	List *steps;
	List *privileges;
} Definition;

/* The caller's identity and settings, put aside while definitions are read or run. */
typedef struct SavedMode
{
	Oid user;
	int security_context;
	int guc_level;
} SavedMode;

/*
 * In *definition mode* the backend is a superuser, and has fixed values for the settings by which
 * SQL is printed and parsed.  So a definition means the same on every node.  An abort leaves the
 * mode too.
 */
extern SavedMode definition_mode_enter(void);
extern void definition_mode_leave(SavedMode state);

/* Definitions are read in definition mode. */
extern Definition *definition_of(const ObjectAddress *object);

/* Equal on two nodes if a whole and its parts are; NULL if the whole has no definition. */
extern char *definition_digest(const ObjectAddress *whole);

/* The same for one object without its parts; and for only the statements that create it. */
extern uint64 definition_hash(const Definition *definition);
extern uint64 creation_hash(const Definition *definition);

/* Has the reference, the steps and the privileges, which is enough for those two. */
extern Definition *bare_definition(const ObjectAddress *object);

extern void definition_write(StringInfo out, const Definition *definition);
extern Definition *definition_read(StringInfo in);

/* --- objects.c
 * Catalog objects: their names across nodes, and how they hang together.
 *
 * A *whole*, such as a table, is what is shared or local.  Its *parts*
 * (indexes, constraints, defaults, triggers) go with it, but are created after
 * it.  What PostgreSQL makes along with an object, such as an array type, has
 * that object as its *holder*.  Lists are of ObjectAddress pointers.
 */

/* The cluster's name follows. */
#define LINK_ROLE_PREFIX "colocate_"

extern ObjectAddress *object_make(Oid classid, Oid objid);
extern bool object_equal(const ObjectAddress *a, const ObjectAddress *b);
extern bool object_listed(List *objects, const ObjectAddress *object);
extern List *object_append_unique(List *objects, const ObjectAddress *object);

/* Only for kinds of object that can be wholes. */
extern bool object_exists(const ObjectAddress *object);

/* A relation's kind, or zero for any other object. */
extern char object_relkind(const ObjectAddress *object);

/* Partitioned or not. */
extern bool object_is_table(const ObjectAddress *object);
extern bool object_is_index(const ObjectAddress *object);

extern ObjectAddress *object_holder(const ObjectAddress *object);
extern ObjectAddress *object_whole(const ObjectAddress *object);

/* Copies of the catalog's rows, as Form_pg_depend and Form_pg_shdepend. */
extern List *dependencies_of(const ObjectAddress *object);
extern List *dependencies_on_role(Oid role);

/* Appends to a list of tables' OIDs those that the statement's CASCADE empties with them. */
extern List *with_truncate_cascade(List *tables, const TruncateStmt *statement);

/* The holders that must exist before an object does, roles included. */
extern List *object_needs(const ObjectAddress *object);

/* The holders that need an object. */
extern List *object_dependents(const ObjectAddress *object);

extern List *object_parts(const ObjectAddress *whole);

/* Wholes that travel with it: a table's sequences, and the roles that a role is related to. */
extern List *object_companions(const ObjectAddress *whole);

/* Whether a whole could be shared, if all that it needs were. */
extern bool object_is_shareable(const ObjectAddress *object);

/* The objects that users have made in one catalog, in this database. */
extern List *objects_in_catalog(Oid classid);

/* As object_is_shared(), but also true of this database and of the link role. */
extern bool whole_is_shared(const ObjectAddress *whole);

/* A shared whole's id is the same on every node, and survives renames.  Zero stands for none. */
extern int64 shared_id(const ObjectAddress *whole);

extern void mark_shared(const ObjectAddress *whole, int64 id);
extern void mark_local(const ObjectAddress *whole);

/*
 * A reference is a keyword and a qualified name, as COMMENT ON takes them:
 * "TABLE public.album".  It is NULL for an object that has no name.  Any
 * database's reference stands for the current one, whose name may differ
 * between nodes.
 */
extern const char *object_keyword(const ObjectAddress *object);
extern char *object_identity(const ObjectAddress *object);
extern char *object_reference(const ObjectAddress *object);

/* NULL if there is no such object. */
extern ObjectAddress *object_by_reference(const char *reference);

/* --- privileges.c: Copies access control lists between nodes, grantors and all. */

typedef struct Privileges
{
	AttrNumber attnum; /* zero for the object itself */
	const char *acl;   /* as text, which names the roles; NULL for the default */
} Privileges;

/* InvalidOid for a kind of object that has none. */
extern Oid object_owner(const ObjectAddress *object);

/* One entry for the object and one for each column; none if it has no privileges. */
extern List *privileges_of(const ObjectAddress *object);
extern void privileges_set(const ObjectAddress *object, List *privileges);

/* --- schema_stamp.c: Tells at a glance whether two nodes have had the same DDL. */

/* Never zero. */
extern int64 random_id(void);

extern int64 schema_stamp(void);

/* That of a materialized view's last REFRESH, or 0.  The view is locked against another. */
extern int64 refresh_stamp(Oid view);
extern void refresh_stamp_set(Oid view, int64 stamp);

/* Of all views. */
extern uint64 refresh_stamps_sum(void);

#endif
