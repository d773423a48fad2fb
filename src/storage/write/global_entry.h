/*
 * global_entry.h
 *	  The entries of a global index: made from rows, and kept on their primaries.
 *
 * An entry is a row of the index's directory.  It has the values that the index
 * would store, and then the partition of the row that has them.
 */
#ifndef COLOCATE_GLOBAL_ENTRY_H
#define COLOCATE_GLOBAL_ENTRY_H

#include "storage/write/row_op.h"

typedef struct EntryMaker
{
	IndexInfo *info;
	ExprState *predicate;
	EState *estate;
} EntryMaker;

/* It lives in the executor state's memory. */
extern EntryMaker entry_maker(Oid index, EState *estate);

/* Both return false if the row can conflict with none, and so has no entry. */
extern bool entry_values(const EntryMaker *maker, TupleTableSlot *row, Datum *values, bool *nulls);
extern bool entry_make(const EntryMaker *maker, TupleTableSlot *row, int partition,
					   TupleTableSlot *entry);

/* On the primary: carries out OP_DROP_ENTRY, OP_RECHECK_ENTRY or OP_CHECK_SNAPSHOT. */
extern void global_entry_run(const RowOp *op);

#endif
