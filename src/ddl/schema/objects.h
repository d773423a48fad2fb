/*
 * objects.h
 *	  Catalog objects: their names across nodes, and how they hang together.
 *
 * A *whole*, such as a table, is what is shared or local.  Its *parts*
 * (indexes, constraints, defaults, triggers) go with it, but are created after
 * it.  What PostgreSQL makes along with an object, such as an array type, has
 * that object as its *holder*.  Lists are of ObjectAddress pointers.
 */
#ifndef COLOCATE_OBJECTS_H
#define COLOCATE_OBJECTS_H

#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"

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

#endif
