/*
 * leaf_upkeep.h
 *	  Makes this node's leaves, and keeps them like their shells.
 */
#ifndef COLOCATE_LEAF_UPKEEP_H
#define COLOCATE_LEAF_UPKEEP_H

#include "base/catalog/catalog_cache.h"

/* Makes the leaves that this node lacks, and mends what differs from the shell in the others. */
extern void leaves_reconcile(const DistTable *table);

/* Makes or mends the clone of a shell's index on each leaf. */
extern void leaf_indexes_reconcile(Oid shell, Oid index, bool concurrently);

extern void leaves_drop(Oid shell);

/* Drops one leaf, if there is one. */
extern void leaf_drop(const DistTable *table, int partition);

/* Makes an empty leaf with its indexes, in place of any that there is. */
extern void leaf_renew(const DistTable *table, int partition);

/* An empty, hidden heap with the shell's name and columns, for the caller to drop. */
extern Oid create_stand_in(Relation shell);

/* Called when a user's schema is dropped, after its tables. */
extern void leaf_schemas_drop(Oid user_schema);

#endif
