/*
 * leaf_upkeep.h
 *	  Makes this node's leaves, and keeps them like their shells.
 */
#ifndef COLOCATE_LEAF_UPKEEP_H
#define COLOCATE_LEAF_UPKEEP_H

#include "catalog/dependency.h"

#include "catalog/catalog_cache.h"

/* Makes the leaves that this node lacks, and mends what differs from the shell in the others. */
extern void leaves_reconcile(const DistTable *table);

extern void leaves_drop(Oid shell);

/* Drops one leaf, if there is one. */
extern void leaf_drop(const DistTable *table, int partition);

/* Makes an empty leaf with its indexes, in place of any that there is. */
extern void leaf_renew(const DistTable *table, int partition);

/* An empty, hidden heap with the shell's name and columns, for the caller to drop. */
extern Oid create_stand_in(Relation shell);

/* Sets what a column reads as in rows that are older than it. */
extern void set_missing_value(Oid relid, AttrNumber attnum, Datum value, bool isnull);

/* A schema that only superusers can use, created if need be.  It goes with the extension. */
extern Oid hidden_schema(const char *name);

/* Called when a user's schema is dropped, after its tables. */
extern void leaf_schemas_drop(Oid user_schema);

/*
 * Makes a hidden relation go silently with another, and keeps it out of what
 * DROP says about types, functions, roles and the like.
 */
extern void tie_relation(Oid hidden, Oid owner, DependencyType type);

/* Drops a relation in spite of an internal tie. */
extern void drop_tied_relation(Oid relid);

/* Gives a clone its original's name, storage options and tablespace. */
extern void reconcile_clone(Oid clone, Oid original);

#endif
