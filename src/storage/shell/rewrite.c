/*
 * rewrite.c
 *	  Keeps the rows of a table rewrite until there are leaves of their shape.
 *
 * ATRewriteTable() inserts the converted rows into a transient table, which has the shell's access
 * method but no zone and no leaves.  The DDL takes them from here afterwards.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"

typedef struct Rewrite
{
	Oid relid;
	int nest_level;
	Tuplestorestate *rows;
} Rewrite;

static List *rewrites;

static Rewrite *
rewrite_find(Oid relid)
{
	ListCell *cell;

	foreach (cell, rewrites)
		if (((Rewrite *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	return NULL;
}

static Rewrite *
rewrite_begin(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
	ResourceOwner owner = CurrentResourceOwner;
	Rewrite *rewrite = palloc(sizeof(Rewrite));

	rewrite->relid = relid;
	rewrite->nest_level = GetCurrentTransactionNestLevel();
	CurrentResourceOwner = CurTransactionResourceOwner;
	rewrite->rows = tuplestore_begin_heap(false, false, work_mem);
	CurrentResourceOwner = owner;

	MemoryContextSwitchTo(TopTransactionContext);
	rewrites = lappend(rewrites, rewrite);
	MemoryContextSwitchTo(caller);
	return rewrite;
}

void
rewritten_row_keep(Relation rel, TupleTableSlot *row)
{
	Oid relid = rel->rd_rel->relrewrite;
	Rewrite *rewrite = rewrite_find(relid);
	HeapTuple tuple;
	HeapTuple flat;

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is not distributed", RelationGetRelationName(rel)),
				errdetail("It has the access method of distributed tables, but no zone."));
	if (rewrite == NULL)
		rewrite = rewrite_begin(relid);

	/* The old table's toast is about to go. */
	tuple = ExecCopySlotHeapTuple(row);
	flat = HeapTupleHasExternal(tuple) ? toast_flatten_tuple(tuple, RelationGetDescr(rel)) : tuple;
	tuplestore_puttuple(rewrite->rows, flat);
	if (flat != tuple)
		heap_freetuple(flat);
	heap_freetuple(tuple);
	row->tts_tid = global_tid_unknown();
}

Tuplestorestate *
rewritten_rows_take(Oid relid)
{
	Rewrite *rewrite = rewrite_find(relid);

	if (rewrite == NULL)
		return NULL;
	rewrites = list_delete_ptr(rewrites, rewrite);
	return rewrite->rows;
}

void
rewritten_rows_abort(int nest_level)
{
	ListCell *cell;

	foreach (cell, rewrites)
		if (((Rewrite *) lfirst(cell))->nest_level >= nest_level)
			rewrites = foreach_delete_current(rewrites, cell);
}

void
rewritten_rows_check_taken(void)
{
	if (rewrites != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot rewrite table \"%s\" in this way",
					   get_rel_name(((Rewrite *) linitial(rewrites))->relid)),
				errdetail("Its rows would be lost."));
}
