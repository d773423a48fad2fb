/*
 * workspace.c
 *	  Keeps tables and leaves open from row to row.
 *
 * Its callers run under the resource owners of various portals, and one of those may be released
 * while rows are still buffered.  So whatever it keeps open belongs to the subtransaction's owner
 * instead, which is current between workspace_enter() and workspace_leave().
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "network/link/link.h"
#include "storage/write/internal.h"
#include "transaction/commit/commit.h"

Workspace *workspace;

static int depth;
static ResourceOwner callers_owner;
static bool pushed_snapshot;

static void
clear_pointer(void *pointer)
{
	*(void **) pointer = NULL;
}

/* Points a static variable at zeroed memory, and sets it to NULL when the context is deleted. */
static void
context_attach(MemoryContext context, void **pointer, Size size)
{
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = clear_pointer, .arg = pointer};
	MemoryContextRegisterResetCallback(context, callback);
	*pointer = MemoryContextAllocZero(context, size);
}

void
workspace_attach(void **pointer, Size size)
{
	context_attach(workspace->context, pointer, size);
}

static void
workspace_create(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "colocate writes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	EState *estate = CreateExecutorState();

	context_attach(context, (void **) &workspace, sizeof(Workspace));
	workspace->context = context;
	workspace->owner = CurTransactionResourceOwner;
	workspace->nest_level = GetCurrentTransactionNestLevel();
	GetUserIdAndSecContext(&workspace->user, &workspace->security_context);
	workspace->estate = estate;
	MemoryContextSwitchTo(caller);
}

void
workspace_enter(void)
{
	if (workspace == NULL)
		workspace_create();
	if (depth++ > 0)
		return;

	callers_owner = CurrentResourceOwner;
	CurrentResourceOwner = workspace->owner;

	/* Toasted values and index expressions need a snapshot, and a commit has none. */
	pushed_snapshot = !ActiveSnapshotSet();
	if (pushed_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
}

void
workspace_leave(void)
{
	Assert(depth > 0);
	if (--depth > 0)
		return;
	if (pushed_snapshot)
		PopActiveSnapshot();
	CurrentResourceOwner = callers_owner;
}

bool
workspace_entered(void)
{
	return depth > 0;
}

static void
table_release(OpenTable *table)
{
	for (int i = 0; i < table->dist->zone->npartitions; i++)
	{
		OpenLeaf *leaf = table->leaves[i];

		if (leaf == NULL)
			continue;
		if (leaf->indexes != NULL)
			ExecCloseIndices(leaf->indexes);
		ExecDropSingleTupleTableSlot(leaf->found);
		table_close(leaf->rel, NoLock);
	}
	table_close(table->shell, NoLock);
}

void
workspace_close(void)
{
	ResourceOwner owner = CurrentResourceOwner;
	ListCell *cell;

	if (workspace == NULL)
		return;
	Assert(depth == 0);

	CurrentResourceOwner = workspace->owner;
	foreach (cell, workspace->tables)
		table_release(lfirst(cell));
	FreeExecutorState(workspace->estate);
	CurrentResourceOwner = owner;
	MemoryContextDelete(workspace->context);
}

/* The subtransaction's resource owner closes the relations, so only the memory is left to free. */
void
workspace_abort(int nest_level)
{
	if (workspace == NULL || workspace->nest_level < nest_level)
		return;
	depth = 0;
	MemoryContextDelete(workspace->context);
}

TupleTableSlot *
open_table_slot(OpenTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(workspace->context);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(table->desc, &TTSOpsHeapTuple);

	MemoryContextSwitchTo(caller);
	return slot;
}

OpenTable *
open_table(Oid relid)
{
	MemoryContext caller;
	OpenTable *table;
	ListCell *cell;

	foreach (cell, workspace->tables)
		if (((OpenTable *) lfirst(cell))->dist->relid == relid)
			return lfirst(cell);

	caller = MemoryContextSwitchTo(workspace->context);
	table = palloc0(sizeof(OpenTable));
	table->shell = table_open(relid, AccessShareLock);
	table->dist = dist_table(relid);
	if (table->dist == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is not distributed", RelationGetRelationName(table->shell)));

	write_facts.refers |= OidIsValid(table->dist->parent) || has_foreign_key(table->shell);
	table->name = get_rel_name(table->dist->is_directory ? table->dist->directory_of : relid);

	/* A copy, so that slots need not pin it. */
	table->desc = CreateTupleDescCopyConstr(RelationGetDescr(table->shell));
	table->leaves = palloc0(table->dist->zone->npartitions * sizeof(OpenLeaf *));
	table->codec = row_codec_create(table->desc);
	table->row = open_table_slot(table);
	table->old_codec = row_codec_create(table->desc);
	table->old = open_table_slot(table);
	workspace->tables = lappend(workspace->tables, table);
	MemoryContextSwitchTo(caller);
	return table;
}

/*
 * The table may have been opened under a weaker lock, for which a concurrent index build does not
 * wait.  So it may have got a global index since.
 */
OpenTable *
open_table_to_write(Oid relid)
{
	OpenTable *table = open_table(relid);

	if (!table->is_written && table->global_indexes == NIL)
		table->dist = dist_table(relid);
	table->is_written = true;
	return table;
}

OpenTable *
open_table_by_id(int id)
{
	ListCell *cell;

	foreach (cell, workspace->tables)
		if (((OpenTable *) lfirst(cell))->dist->id == id)
			return lfirst(cell);
	return open_table(dist_table_by_id(id)->relid);
}

OpenLeaf *
open_leaf(OpenTable *table, int partition)
{
	MemoryContext caller;
	OpenLeaf *leaf = table->leaves[partition];

	if (leaf != NULL)
		return leaf;

	Assert(workspace_entered());
	caller = MemoryContextSwitchTo(workspace->context);
	leaf = palloc0(sizeof(OpenLeaf));
	leaf->table = table;
	leaf->partition = partition;
	leaf->rel = leaf_open(table->dist, partition, RowShareLock);
	leaf->has_backups =
		node_set_size(partition_for_writes(table->dist->zone->id, partition)->written) > 1;
	leaf->found = table_slot_create(leaf->rel, NULL);
	table->leaves[partition] = leaf;
	MemoryContextSwitchTo(caller);
	return leaf;
}

/* How well an index tells rows apart: 0 not at all, 1 unless they have NULLs, 2 always. */
static int
identity_rank(TupleDesc desc, Relation index, const IndexInfo *info)
{
	if (!info->ii_Unique || !index->rd_index->indimmediate || !index->rd_index->indisvalid ||
		index->rd_rel->relam != BTREE_AM_OID || info->ii_Expressions != NIL ||
		info->ii_Predicate != NIL)
		return 0;

	for (int i = 0; i < info->ii_NumIndexKeyAttrs; i++)
		if (!TupleDescAttr(desc, info->ii_IndexAttrNumbers[i] - 1)->attnotnull)
			return 1;
	return 2;
}

void
leaf_prepare_writes(OpenLeaf *leaf)
{
	MemoryContext caller;
	ResultRelInfo *indexes;
	int best_rank = 0;

	if (leaf->indexes != NULL)
		return;
	LockRelation(leaf->table->shell, RowExclusiveLock);
	LockRelation(leaf->rel, RowExclusiveLock);
	exposure_add_write(leaf->table->dist->id, leaf->partition);
	if (!leaf->has_backups)
		write_facts.sole |= NODE_SET(cluster_get()->self);

	caller = MemoryContextSwitchTo(workspace->context);
	indexes = makeNode(ResultRelInfo);
	InitResultRelInfo(indexes, leaf->rel, 0, NULL, 0);
	ExecOpenIndices(indexes, false);
	MemoryContextSwitchTo(caller);

	for (int i = 0; i < indexes->ri_NumIndices; i++)
	{
		Relation index = indexes->ri_IndexRelationDescs[i];
		IndexInfo *info = indexes->ri_IndexRelationInfo[i];
		int rank = identity_rank(leaf->table->desc, index, info);

		/* Which columns an update sets is not known here, and this is only a hint. */
		info->ii_CheckedUnchanged = true;
		info->ii_IndexUnchanged = true;

		if (rank > best_rank)
		{
			leaf->identity = index;
			best_rank = rank;
		}
	}
	leaf->indexes = indexes;
}
