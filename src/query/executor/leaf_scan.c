/*
 * leaf_scan.c
 *	  Pointing PostgreSQL's scan nodes, which were set up on a shell, at a leaf.
 *
 * A leaf has its shell's columns and indexes, so a node's expressions, slots
 * and scan keys fit any of them, and only its relation and scan descriptor are
 * exchanged.  That costs far less than initializing a plan per partition.
 *
 * A leaf is locked only while it is open.  The lock on the shell keeps DDL
 * out, and a thousand partitions would fill the lock table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"

typedef struct LeafScan
{
	ScanState *node;
	const DistTable *table;
	int partition;
	Relation leaf;
} LeafScan;

static bool
find_scans(PlanState *state, List **scans)
{
	Index relation = plan_scanned_relation(state->plan);

	if (plan_is(state->plan, &partition_loop_methods))
		return false;

	if (relation != 0 && exec_rt_fetch(relation, state->state)->rtekind == RTE_RELATION)
	{
		LeafScan *scan = palloc0(sizeof(LeafScan));

		scan->node = (ScanState *) state;
		scan->table = dist_table(exec_rt_fetch(relation, state->state)->relid);
		scan->partition = -1;
		*scans = lappend(*scans, scan);
	}

	/* The tables of a subquery are under a loop, so the walker may enter subplans too. */
	return planstate_tree_walker(state, find_scans, scans);
}

List *
leaf_scans_find(PlanState *tree)
{
	List *scans = NIL;

	(void) find_scans(tree, &scans);
	return scans;
}

/*
 * An index built over broken HOT chains misses rows that older snapshots can see, and is marked
 * indcheckxmin.  get_relation_info() keeps such an index from the planner, but ours saw the
 * shell's, which is empty and so never has the mark.
 */
static void
check_index_usable(Relation index, Snapshot snapshot)
{
	TransactionId builder = HeapTupleHeaderGetXmin(index->rd_indextuple->t_data);

	if (index->rd_index->indcheckxmin && TransactionIdIsNormal(builder) &&
		!TransactionIdIsCurrentTransactionId(builder) && XidInMVCCSnapshot(builder, snapshot))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("index \"%s\" is newer than this transaction's snapshot",
					   RelationGetRelationName(index)),
				errhint("Run the transaction again."));
}

/* The scan node closes the index that it has at its end, so only earlier ones are closed here. */
static void
switch_index(LeafScan *scan, Oid shell_index, Relation *index, IndexScanDesc *descriptor)
{
	Relation next = leaf_index_open(scan->table, scan->partition, shell_index, AccessShareLock);

	if (*descriptor != NULL)
		index_endscan(*descriptor);
	*descriptor = NULL;
	index_close(*index, RelationGetRelid(*index) == shell_index ? NoLock : AccessShareLock);
	*index = next;
	check_index_usable(next, scan->node->ps.state->es_snapshot);
}

static void
switch_heap(LeafScan *scan)
{
	ScanState *node = scan->node;

	if (node->ss_ScanTupleSlot != NULL)
		ExecClearTuple(node->ss_ScanTupleSlot);
	if (node->ss_currentScanDesc != NULL)
		table_endscan(node->ss_currentScanDesc);
	node->ss_currentScanDesc = NULL;
	if (scan->leaf != NULL)
		table_close(scan->leaf, AccessShareLock);
	scan->leaf = leaf_open_for_cut(scan->table, scan->partition, node->ps.state->es_snapshot);
	node->ss_currentRelation = scan->leaf;
}

static void
point_scan(LeafScan *scan)
{
	Plan *plan = scan->node->ps.plan;

	switch (nodeTag(plan))
	{
		case T_IndexScan:
		{
			IndexScanState *node = (IndexScanState *) scan->node;

			switch_index(scan, ((IndexScan *) plan)->indexid, &node->iss_RelationDesc,
						 &node->iss_ScanDesc);
			switch_heap(scan);
			break;
		}
		case T_IndexOnlyScan:
		{
			IndexOnlyScanState *node = (IndexOnlyScanState *) scan->node;

			if (BufferIsValid(node->ioss_VMBuffer))
				ReleaseBuffer(node->ioss_VMBuffer);
			node->ioss_VMBuffer = InvalidBuffer;
			switch_index(scan, ((IndexOnlyScan *) plan)->indexid, &node->ioss_RelationDesc,
						 &node->ioss_ScanDesc);
			switch_heap(scan);
			break;
		}
		case T_BitmapIndexScan:
		{
			BitmapIndexScanState *node = (BitmapIndexScanState *) scan->node;

			switch_index(scan, ((BitmapIndexScan *) plan)->indexid, &node->biss_RelationDesc,
						 &node->biss_ScanDesc);
			node->biss_ScanDesc = bitmap_index_scan_begin(node);
			break;
		}
		case T_BitmapHeapScan:
			bitmap_heap_scan_stop((BitmapHeapScanState *) scan->node);
			switch_heap(scan);
			bitmap_heap_scan_begin((BitmapHeapScanState *) scan->node);
			break;
		case T_SampleScan:
			/* Without REPEATABLE: a seed for each partition, which a rescan finds again. */
			((SampleScanState *) scan->node)->seed =
				hash_combine(fragment_call(scan->node->ps.state)->sample_seed,
							 murmurhash32(plan->plan_node_id * MAX_PARTITIONS + scan->partition));
			switch_heap(scan);
			break;
		default:
			switch_heap(scan);
			break;
	}
}

void
leaf_scans_point(List *scans, int partition)
{
	ListCell *cell;

	foreach (cell, scans)
	{
		LeafScan *scan = lfirst(cell);

		if (scan->partition != partition)
		{
			scan->partition = partition;
			point_scan(scan);
		}
	}
}

void
leaf_scans_close(List *scans)
{
	ListCell *cell;

	foreach (cell, scans)
	{
		LeafScan *scan = lfirst(cell);

		if (scan->leaf != NULL)
			table_close(scan->leaf, AccessShareLock);
	}
}

Oid
global_tid_function(void)
{
	static const Oid arguments[] = {TIDOID, OIDOID, INT4OID};

	return catalog_function("global_tid", lengthof(arguments), arguments, false);
}

PG_FUNCTION_INFO_V1(colocate_global_tid);

/*
 * global_tid(ctid, tableoid, partition).  A row that EvalPlanQual supplies
 * came through the shell, and its TID is global already.
 */
Datum
colocate_global_tid(PG_FUNCTION_ARGS)
{
	ItemPointer result;

	if (dist_table(PG_GETARG_OID(1)) != NULL)
		PG_RETURN_DATUM(PG_GETARG_DATUM(0));

	result = palloc(sizeof(ItemPointerData));
	*result = global_tid_make(PG_GETARG_INT32(2), (ItemPointer) PG_GETARG_POINTER(0));
	PG_RETURN_POINTER(result);
}
