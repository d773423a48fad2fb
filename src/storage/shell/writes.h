/*
 * writes.h
 *	  Begins and completes buffered writes.
 */
#ifndef COLOCATE_WRITES_H
#define COLOCATE_WRITES_H

#include "storage/write/workspace.h"

/* How the access method enters the workspace.  It ends with workspace_leave(). */
extern OpenTable *storage_enter(Relation shell);
extern OpenTable *storage_enter_to_write(Relation shell, CommandId cid);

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

/* Forgets all that is known of rows and their locks. */
extern void writes_forget_rows(void);

/*
 * A snapshot that shows a parent where a statement has put it must also show
 * its descendants there, though they move under later command ids.  This moves
 * them and advances the snapshot, which may be NULL, if need be.
 */
extern void writes_settle_for(Snapshot snapshot);

/*
 * Called after a statement that writes has run on a node (maybe this one):
 * passes the rows that it changed on to their backups.  The handler on that
 * node ends its reply with changes_write().
 */
extern void changes_write(StringInfo reply);
extern void changes_forward(int node, StringInfo reply);

#endif
