/*
 * shell.h
 *	  The table access method of users' tables.
 */
#ifndef COLOCATE_SHELL_H
#define COLOCATE_SHELL_H

#include "access/tableam.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"
#include "utils/tuplestore.h"

#include "base/catalog/catalog.h"
#include "base/util/utility_call.h"
#include "network/link/link.h"
#include "storage/batch/batch.h"
#include "storage/write/write.h"

/* --- leaf_guard.c: Keeps ordinary roles from leaves, directories and the catalog. */

/* Set while a fragment runs for another node. */
extern bool running_fragment;

/* For hooks.c. */
extern void leaf_guard_schema_search(Oid schema, ObjectAccessNamespaceSearch *search);
extern bool leaf_guard_permits(List *uses, bool report);

/* --- leaf_request.c: Upkeep of a table's leaves on several nodes, in the user's transaction. */

extern void leaf_request_init(void);

/* Sends the same request to several nodes, after all pending writes, and waits for them. */
extern void upkeep_request(NodeSet nodes, RequestKind kind, StringInfo body);

/* Locks the shell on every node, which waits for the sessions that they coordinate too. */
extern void table_lock_everywhere(const DistTable *table, LOCKMODE lock);
extern void table_lock_on(NodeSet nodes, const DistTable *table, LOCKMODE lock);

/*
 * Runs leaves_reconcile().  First, the columns from "first_new_column" on get
 * this node's missing values, unless that is InvalidAttrNumber.
 */
extern void leaves_reconcile_on(NodeSet nodes, const DistTable *table, AttrNumber first_new_column);

extern void leaves_drop_everywhere(const DistTable *table);
extern void leaves_truncate_everywhere(const DistTable *table);

/* "index" is one of the shell's. */
extern void leaves_reindex_everywhere(const DistTable *table, Oid index);
extern void leaves_cluster_everywhere(const DistTable *table, Oid index);

/* --- lock_attempt.c: Taking locks on several nodes, all of them soon or none. */

/* For the patience: the session's lock_timeout applies, and it or a deadlock raises its error. */
#define NO_HURRY (-1)

/*
 * Runs a function in a subtransaction, which is rolled back if the function
 * returns false or waits for a lock longer than that.  Returns whether it was kept.
 */
extern bool lock_attempt(bool (*take_locks)(void *), void *arg, int patience_ms);

/* --- rewrite.c: Keeps the rows of a table rewrite until there are leaves of their shape. */

/* Takes a row for a shell that is not a distributed table, as a rewrite's new one is not. */
extern void rewritten_row_keep(Relation rel, TupleTableSlot *row);

/*
 * The rows that a table rewrite in this transaction made for a table, in its
 * new shape, or NULL if there were none.  The caller ends the tuplestore.  A
 * transaction that leaves such rows untaken cannot commit.
 */
extern Tuplestorestate *rewritten_rows_take(Oid relid);

extern void rewritten_rows_abort(int nest_level);
extern void rewritten_rows_check_taken(void);

/* --- shell_fetch.c
 * The access method's fetches of single rows, and the checks that start from a row.
 */

extern void shell_fetch_set_methods(TableAmRoutine *methods);

/* The row at a TID, whether or not it is visible.  Valid until the next call. */
extern TupleTableSlot *row_version_at(OpenTable *table, ItemPointer tid);

/* The xmin that a row has on its node, given the one that the access method has shown. */
extern TransactionId row_stored_xmin(Relation shell, ItemPointer tid, TransactionId shown);

/* For a deferred check.  The first changes the TID if the row has relocated with its parent. */
extern bool row_fetch_indexed(Relation shell, ItemPointer tid, Snapshot snapshot,
							  TupleTableSlot *slot);
extern void row_recheck(Relation shell, ItemPointerData tid, Oid index);

/* --- shell_insert.c: The access method's inserts, those of ON CONFLICT included. */

extern void shell_insert_set_methods(TableAmRoutine *methods);

/*
 * Sends a row to its partition, with no defaults, checks or triggers.  The
 * slot may be of any kind.  Call writes_finish() after the last row.
 */
extern void shell_insert(Relation rel, TupleTableSlot *slot);

/* --- shell_lock.c: The access method's row locks. */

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

/* --- shell_toast.c: The TOAST table that holds a shell's toast.* parameters. */

/* Called before any utility statement, on every node that runs it. */
extern void shell_toast_prepare(Node *statement);

#endif
