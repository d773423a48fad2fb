/*
 * table_access.h
 *	  The access method of shell tables, and what DDL needs of it.
 */
#ifndef COLOCATE_TABLE_ACCESS_H
#define COLOCATE_TABLE_ACCESS_H

#include "access/tableam.h"
#include "utils/tuplestore.h"

extern TableAmRoutine shell_table_methods;

/* Comes after the transaction's init, so that writes are finished before it commits. */
extern void storage_init(void);

/*
 * Sends a row to its partition, with no defaults, checks or triggers.  The
 * slot may be of any kind.  Call writes_finish() after the last row.
 */
extern void shell_insert(Relation rel, TupleTableSlot *slot);

/*
 * The rows that a table rewrite in this transaction made for a table, in its
 * new shape, or NULL if there were none.  The caller ends the tuplestore.  A
 * transaction that leaves such rows untaken cannot commit.
 */
extern Tuplestorestate *rewritten_rows_take(Oid relid);

#endif
