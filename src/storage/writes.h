/*
 * writes.h
 *	  What the executor needs to know of writes, which otherwise all go
 *	  through the table access method.
 */
#ifndef COLOCATE_WRITES_H
#define COLOCATE_WRITES_H

#include "nodes/execnodes.h"

#include "catalog/catalog_cache.h"

/*
 * Completes every buffered write and raises its errors.  Called before
 * anything reads, and at the end of each statement.
 */
extern void writes_flush(void);

/*
 * Ends a statement's writes: flushes them, moves the descendants of chained
 * rows and closes the leaves.  Hooks call this after every statement.
 */
extern void writes_finish(void);

/* The same, before another backend coordinates: it may change any row that this one remembers. */
extern void writes_hand_over(void);

/*
 * Called after a statement that writes has run on a node (maybe this one):
 * passes the rows that it changed on to their backups.  The handler on that
 * node ends its reply with changes_write().
 */
extern void changes_write(StringInfo reply);
extern void changes_forward(int node, StringInfo reply);

/*
 * Locks and fetches, in one round trip per node, the rows that ModifyTable is
 * about to update or delete, so that the access method's calls for them need
 * none.  Replaces the previous batch for this relation and command.
 */
extern void rows_lock_ahead(Relation rel, const ItemPointerData *tids, int count,
							LockTupleMode mode, CommandId cid);

#endif
