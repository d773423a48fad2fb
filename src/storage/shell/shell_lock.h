/*
 * shell_lock.h
 *	  The access method's row locks.
 */
#ifndef COLOCATE_SHELL_LOCK_H
#define COLOCATE_SHELL_LOCK_H

#include "storage/write/row_cache.h"

extern void shell_lock_set_methods(TableAmRoutine *methods);

/* Whether a cached row, which may be NULL, is locked at least so strongly for this command. */
extern bool row_lock_is_held(const CachedRow *cached, LockTupleMode mode, CommandId cid);

/*
 * Locks and fetches, in one round trip per node, the rows that ModifyTable is
 * about to update or delete, so that the access method's calls for them need
 * none.  Replaces the previous batch for this relation and command.
 */
extern void rows_lock_ahead(Relation rel, const ItemPointerData *tids, int count,
							LockTupleMode mode, CommandId cid);

#endif
