/*
 * share.h
 *	  Carrying objects and statements to the other nodes.
 *
 * Before a statement runs, subjects.c says which objects it is about and how it is propagated.
 * changes.c records what it then does.  share.c works out which objects the other nodes need, and
 * propagate.c sends their definitions or the statement's text.  The receiving end is in statement/.
 */
#ifndef COLOCATE_SHARE_H
#define COLOCATE_SHARE_H

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "ddl/schema/schema.h"

/* --- share.c
 * Creates this node's objects on the other nodes.
 *
 * An object is shared if it exists on every node under one name.  A shared
 * object depends only on shared ones.
 */

/*
 * Creates an object on all other nodes, after whatever it needs, and lists it
 * in colocate.shared_object everywhere.  Takes the DDL lock.  Does nothing if
 * the object is shared already, and raises 0A000 if it depends on a local one.
 *
 * A table must be a shell by now (its access method is colocate).  The other
 * nodes get the shell alone: catalog rows and leaves are the caller's job.
 * Views and functions that were local only because the table was follow it.
 */
extern void share_object(const ObjectAddress *object);

/* The same for tables that have become distributed, and for what was local because of them. */
extern void share_tables(List *relids);

/*
 * Gives a joining node every object that can be shared, shells included.  It
 * must be a member by now, and have the extension.
 */
extern void share_everything(int node);

/* The pieces of that, for a node that has some of it.  They involve no third node's schema. */
extern List *shared_objects_in_order(void); /* wholes and parts, each after what it needs */
extern List *regranted_objects(void);		/* built in or of an extension, with other privileges */
extern void send_privileges(List *objects, NodeSet nodes);
extern void share_sequence_positions(int node);

/* For default privileges, which are on every node without being listed. */
extern bool needs_only_shared(const ObjectAddress *object);

/*
 * The reverse of share_object(): drops the object on all other nodes, with the
 * views and functions that need it.  Raises 0A000 if another table needs it;
 * for a foreign key, only if that table is still distributed at the commit.
 */
extern void unshare_tables(List *relids); /* parents come before their subtables */

/* Shares those of a statement's new objects that can be, and sends replaced ones again. */
extern void share_new_objects(List *created, bool replaced);

/*
 * Shares what a changed object has come to need, but for what the statement
 * created.  Returns false if the object has become local instead.
 */
extern bool share_new_needs(const ObjectAddress *whole, List *created);

/* Copies the privileges of shared objects to the other nodes. */
extern void share_privileges(List *objects);

/* --- changes.c: What a utility statement did to the catalog. */

/* Lists of ObjectAddress pointers. */
typedef struct Changes
{
	List *created; /* and not dropped again */
	List *altered; /* likewise */
	List *dropped_shared;
	List *truncated;
	MemoryContext context;
} Changes;

/* Records into "changes", or nowhere if that is NULL.  Returns the previous choice. */
extern Changes *changes_record(Changes *changes);

/* The sequences that were made for columns. */
extern List *changes_new_sequences(const Changes *changes);

/* --- matview.c: Materialized views of which every node has a copy. */

/* Replaces the rows of the nodes' copies with this node's, unless this one is not populated. */
extern void matview_copy(Oid relid, NodeSet nodes);

/* Locks a view on every node for a REFRESH.  Returns InvalidOid if the name is no shared one's. */
extern Oid matview_lock(const RefreshMatViewStmt *statement);

/* Before a statement on these objects, under the DDL lock. */
extern void matviews_outwait_refreshes(const Node *statement, List *objects);

/* Gives all other nodes the outcome of a REFRESH, under that lock or the DDL lock. */
extern void matview_publish(Oid relid, bool concurrently);

/* --- propagate.c: Sends statements and definitions to the other nodes. */

/* What a definition is sent for. */
typedef enum BuildAction
{
	BUILD_CREATE,
	BUILD_REPLACE, /* the object is shared, and has changed */
	BUILD_PRIVILEGES
} BuildAction;

/* The text to repeat for a statement: the user's, unless that would ask for the node's settings. */
extern char *text_to_propagate(Node *statement, char *sql);

/*
 * Runs a statement on all other nodes, as the current user and with the
 * session's settings.  Fails unless the wholes come out there as they are here.
 */
extern void propagate_sql(const char *sql, List *wholes);

/* Runs a LOCK statement on one node. */
extern void propagate_lock(const char *sql, int node);

/* --- config_tables.c: Keeps the configuration tables of extensions equal on all nodes. */

/* Gives the nodes this one's rows, if the object is an extension with such tables. */
extern void config_tables_copy(const ObjectAddress *object, NodeSet nodes);

/* Refuses if that would take rows from another node. */
extern void config_tables_check_copy(const ObjectAddress *object);

/* A statement's writes to such tables reach the other nodes at config_tables_after(). */
extern void config_tables_before_utility(const Node *statement);
extern void config_tables_after(const void *statement);

/* --- subjects.c
 * A utility statement's *subjects*, the objects that it is about, and how it is propagated.
 */

/* What the other nodes are sent. */
typedef enum Propagation
{
	PROPAGATE_NOTHING,
	PROPAGATE_NEW_OBJECTS, /* the definitions of what it creates */
	PROPAGATE_TEXT,		   /* the statement itself */
	PROPAGATE_DROP,		   /* a DROP of its shared subjects */
	PROPAGATE_PRIVILEGES,  /* the privileges of its shared subjects */
	PROPAGATE_RESTART,	   /* a restart of the sequences of the tables that it empties */
	PROPAGATE_ROWS,		   /* the rows of the materialized view that it refreshes */
	PROPAGATE_LOCK		   /* a LOCK of its shared subjects */
} Propagation;

typedef struct Subjects
{
	Propagation propagation;
	List *objects;	  /* those that exist */
	List *mentioned;  /* other objects that the text needs on every node */
	bool always;	  /* it concerns the cluster, whatever its objects are */
	bool replaces;	  /* CREATE OR REPLACE */
	bool looks_local; /* what it creates is bound to be local */
	Oid gets_column;  /* the table of ADD COLUMN */
} Subjects;

/* Keeps no locks, so the answer may be out of date until the DDL lock is held. */
extern Subjects *statement_subjects(Node *statement);

/* --- Kinds of statement and of session that several folders must tell apart. */

/* The CreateTableAsStmt that EXPLAIN ANALYZE runs.  Any other statement is returned as it is. */
static inline Node *
statement_explained(Node *statement)
{
	Node *query = IsA(statement, ExplainStmt) ? ((ExplainStmt *) statement)->query : NULL;
	Node *inner = query != NULL && IsA(query, Query) ? ((Query *) query)->utilityStmt : NULL;

	/* The level is that of the inner statement only with ANALYZE. */
	return inner != NULL && IsA(inner, CreateTableAsStmt) &&
				   GetCommandLogLevel(statement) == LOGSTMT_DDL
			   ? inner
			   : statement;
}

/* Every dump begins with these settings, and so does each connection of pg_restore. */
static inline bool
session_is_restoring(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

#endif
