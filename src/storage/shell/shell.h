/*
 * shell.h
 *	  The table access method of users' tables.
 *
 * A shell holds no rows.  PostgreSQL's own executor and COPY run against it, and this folder
 * answers their calls from the leaves: table_access.c puts the access method together from the
 * shell_*.c files, and shell_index.c and foreign_key_triggers.c stand in for the code that
 * bypasses it.  Writes go on to batch/.
 */
#ifndef COLOCATE_SHELL_H
#define COLOCATE_SHELL_H

#include "access/tableam.h"
#include "utils/tuplestore.h"

#include "network/link/link.h"
#include "storage/batch/batch.h"

/* --- leaf_request.c: Locks and upkeep of a table's leaves on several nodes. */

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

/* Whether no leaf has a block, and so no snapshot can find a row. */
extern bool leaves_are_blank_everywhere(const DistTable *table);

/* "index" is one of the shell's. */
extern void leaves_reindex_everywhere(const DistTable *table, Oid index);
extern void leaves_cluster_everywhere(const DistTable *table, Oid index);

/* For the patience: the session's lock_timeout applies, and it or a deadlock raises its error. */
#define NO_HURRY (-1)

/*
 * Runs a function in a subtransaction, which is rolled back if the function
 * returns false or waits for a lock longer than that.  Returns whether it was kept.
 */
extern bool lock_attempt(bool (*take_locks)(void *), void *arg, int patience_ms);

/* --- rewrite.c: Keeps the rows of a table rewrite until there are leaves of their shape. */

/*
 * The rows that a table rewrite in this transaction made for a table, in its
 * new shape, or NULL if there were none.  The caller ends the tuplestore.  A
 * transaction that leaves such rows untaken cannot commit.
 */
extern Tuplestorestate *rewritten_rows_take(Oid relid);

/* --- shell_fetch.c: The access method's fetches and locks of single rows. */

/* The xmin that a row has on its node, given the one that the access method has shown. */
extern TransactionId row_stored_xmin(Relation shell, ItemPointer tid, TransactionId shown);

/* --- shell_ahead.c: Fetches and locks a batch of rows, in one round trip for all nodes. */

/* The access method's calls for these rows then need none, while they stay in the row cache. */
typedef struct RowAhead
{
	Relation table;
	ItemPointerData tid;
	LockTupleMode mode;
} RowAhead;

extern void rows_fetch_ahead(const RowAhead *rows, int count);

/* Waits for other transactions.  This node's rows are left alone. */
extern void rows_lock_ahead(const RowAhead *rows, int count, CommandId cid);

/* Waits for none, and says whether it has locked every row in the version that was given. */
extern bool rows_try_lock(const RowAhead *rows, int count, CommandId cid);

/* --- shell_toast.c: The TOAST table that holds a shell's toast.* parameters. */

/* Called before any utility statement, on every node that runs it. */
extern void shell_toast_prepare(Node *statement);
/* --- shell_write.c: The access method's inserts, updates and deletes. */

/*
 * Sends a row to its partition, with no defaults, checks or triggers.  The
 * slot may be of any kind.  Call writes_finish() after the last row.
 */
extern void shell_insert(Relation rel, TupleTableSlot *slot);

/* --- leaf_guard.c: Keeps ordinary roles from leaves, directories and the catalog. */

/* Set while a fragment runs for another node. */
extern bool running_fragment;

#endif
