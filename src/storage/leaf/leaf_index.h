/*
 * leaf_index.h
 *	  Gives this node's leaves the indexes of their shells.
 */
#ifndef COLOCATE_LEAF_INDEX_H
#define COLOCATE_LEAF_INDEX_H

#include "utils/relcache.h"

/*
 * Makes an index like "original" on a table with the same columns.  If it is
 * to be built concurrently, it starts out neither ready nor valid.
 */
extern Oid index_copy(Relation original, Relation table, const char *name, bool concurrently);

/* Copies the flags that come with a constraint, which a clone lacks and its original may get. */
extern void reconcile_flags(Oid clone, Oid index);

/* Makes the clone of a shell's index on one leaf. */
extern void leaf_index_create(Oid index, Oid leaf, bool concurrently);

#endif
