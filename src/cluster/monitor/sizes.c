/*
 * sizes.c
 *	  The rows and the disk space of distributed tables and their indexes.
 *
 * Each node applies PostgreSQL's own size functions to its leaves.  A directory does the work of an
 * index, so it counts as one.
 *
 * Each of our SQL functions stands for one of PostgreSQL's, which answers for any other relation
 * and whose privileges apply.  Plans call ours in their place.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/monitor/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "query/planner/planner.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

/* What pg_relation_size(), pg_table_size() and pg_indexes_size() measure, in bytes. */
typedef struct Sizes
{
	int64 fork;
	int64 table;
	int64 indexes;
} Sizes;

typedef struct ReplicaSizes
{
	bool exists;
	int64 rows; /* an estimate */
	bool measured;
	Sizes sizes;
} ReplicaSizes;

/* Rows are estimated without a lock, but PostgreSQL takes one to measure a relation. */
typedef enum Measuring
{
	MEASURE_NONE,
	MEASURE_UNLOCKED,
	MEASURE_ALL
} Measuring;

/* By node, and then by partition.  NULL for a node that was not reached. */
typedef struct Survey
{
	const Zone *zone;
	ReplicaSizes *nodes[MAX_NODES];
} Survey;

/* Measuring one relation */

/* Calls one of PostgreSQL's size functions.  A relation that has just been dropped has none. */
static int64
stock_size(PGFunction function, Oid relid, ForkNumber fork)
{
	LOCAL_FCINFO(call, 2);
	Datum size;

	InitFunctionCallInfoData(*call, NULL, 2, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(relid), false};
	call->args[1] = (NullableDatum){CStringGetTextDatum(forkNames[fork]), false};
	size = function(call);
	return call->isnull ? 0 : DatumGetInt64(size);
}

/* A crash resets the cumulative statistics, and leaves what the last VACUUM or ANALYZE found. */
static int64
estimate_rows(Oid relid)
{
	Datum relation = ObjectIdGetDatum(relid);
	HeapTuple tuple;
	float4 rows;

	if (DatumGetInt64(DirectFunctionCall1(pg_stat_get_tuples_inserted, relation)) > 0)
		return DatumGetInt64(DirectFunctionCall1(pg_stat_get_live_tuples, relation));
	tuple = SearchSysCache1(RELOID, relation);
	if (tuple == NULL)
		return 0;
	rows = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;
	ReleaseSysCache(tuple);
	return (int64) Max(rows, 0);
}

/* Locks all that the size functions open for a relation, unless that would mean waiting. */
static bool
try_lock_storage(Oid relid, List **locked)
{
	Relation relation;
	List *parts;
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	*locked = lappend_oid(*locked, relid);
	if ((relation = try_relation_open(relid, NoLock)) == NULL)
		return false;
	parts = relation->rd_rel->relhasindex ? RelationGetIndexList(relation) : NIL;
	if (OidIsValid(relation->rd_rel->reltoastrelid))
		parts = lappend_oid(parts, relation->rd_rel->reltoastrelid);
	relation_close(relation, NoLock);

	foreach (cell, parts)
		if (!try_lock_storage(lfirst_oid(cell), locked))
			return false;
	return true;
}

static ReplicaSizes
measure_clone(Oid clone, ForkNumber fork, Measuring which)
{
	ReplicaSizes replica = {.exists = true, .rows = estimate_rows(clone)};
	List *locked = NIL;
	ListCell *cell;

	replica.measured =
		which == MEASURE_ALL || (which == MEASURE_UNLOCKED && try_lock_storage(clone, &locked));
	if (replica.measured)
		replica.sizes = (Sizes){stock_size(pg_relation_size, clone, fork),
								stock_size(pg_table_size, clone, fork),
								stock_size(pg_indexes_size, clone, fork)};
	foreach (cell, locked)
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
	return replica;
}

/* Sets the sizes of the partitions that have a clone of a relation here. */
static ReplicaSizes *
measure_clones(const Zone *zone, Oid original, ForkNumber fork, Measuring which)
{
	ReplicaSizes *replicas = palloc0(zone->npartitions * sizeof(ReplicaSizes));
	ListCell *cell;

	foreach (cell, leaf_clones(original))
	{
		Oid clone = lfirst_oid(cell);
		int partition = leaf_partition(clone);

		if (partition >= 0 && partition < zone->npartitions)
			replicas[partition] = measure_clone(clone, fork, which);
	}
	return replicas;
}

/* All of a table's directories count as its indexes, and that of a global index as part of it. */
static void
add_directories(const DistTable *table, Oid relid, ForkNumber fork, Measuring which,
				ReplicaSizes *replicas)
{
	ListCell *cell;

	foreach (cell, zone_tables(table->zone->id))
	{
		const DistTable *directory = lfirst(cell);
		ReplicaSizes *entries;

		if (directory->directory_of != relid && directory->unique_index != relid)
			continue;
		entries = measure_clones(table->zone, directory->relid, fork, which);
		for (int i = 0; i < table->zone->npartitions; i++)
		{
			int64 size = entries[i].sizes.table + entries[i].sizes.indexes;

			if (entries[i].exists && !entries[i].measured)
				replicas[i].measured = false;
			if (relid == table->relid)
				replicas[i].sizes.indexes += size;
			else
			{
				replicas[i].sizes.table += size;
				replicas[i].sizes.fork += entries[i].sizes.fork;
				if (fork == MAIN_FORKNUM)
					replicas[i].sizes.fork += entries[i].sizes.indexes;
			}
		}
	}
}

/* This node's replicas of a table or of one of its indexes, by partition. */
static ReplicaSizes *
replicas_measure(const DistTable *table, Oid relid, ForkNumber fork, Measuring which)
{
	ReplicaSizes *replicas = measure_clones(table->zone, relid, fork, which);

	if (which != MEASURE_NONE)
		add_directories(table, relid, fork, which, replicas);
	return replicas;
}

/* The reply is empty if this node does not have the relation, as while an index is being built. */
static void
serve_sizes(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_find(pq_getmsgint(body, 4));
	const char *index = string_read(body);
	ForkNumber fork = pq_getmsgbyte(body);
	ReplicaSizes *replicas;
	Oid relid;

	if (table == NULL)
		return;
	relid = index ? get_relname_relid(index, get_rel_namespace(table->relid)) : table->relid;
	if (!OidIsValid(relid))
		return;

	replicas = replicas_measure(table, relid, fork, MEASURE_ALL);
	pq_sendbytes(reply, (char *) replicas, table->zone->npartitions * sizeof(ReplicaSizes));
}

/* The distributed table that a relation is, or is an index of; otherwise NULL. */
static const DistTable *
dist_table_behind(Oid relid)
{
	if (get_rel_relkind(relid) == RELKIND_INDEX)
		relid = IndexGetRelation(relid, true);
	return OidIsValid(relid) ? dist_table(relid) : NULL;
}

static Survey *
survey_nodes(const DistTable *table, Oid relid, ForkNumber fork)
{
	Survey *survey = palloc0(sizeof(Survey));
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];
	NodeSet nodes = 0;

	pq_sendint32(body, table->id);
	string_write(body, relid == table->relid ? NULL : get_rel_name(relid));
	pq_sendbyte(body, fork);
	for (int i = 0; i < table->zone->npartitions; i++)
		nodes |= table->zone->partitions[i].written | table->zone->partitions[i].stale;

	writes_flush();
	nodes = nodes_reachable(nodes);
	fan_out(nodes, REQUEST_LEAF_SIZES, EFFECT_READS, body, replies);

	survey->zone = table->zone;
	foreach_node_id (node, nodes)
		if (replies[node]->len == table->zone->npartitions * sizeof(ReplicaSizes))
			survey->nodes[node] = (ReplicaSizes *) replies[node]->data;
	return survey;
}

/*
 * Asks all nodes that can be reached.  NULL unless the relation has a dist_table_behind().  As in
 * PostgreSQL the lock is not kept, or a listing of many tables would run out of locks.
 */
static Survey *
survey_take(Oid relid, ForkNumber fork)
{
	const DistTable *table;
	Survey *survey = NULL;

	LockRelationOid(relid, AccessShareLock);
	if ((table = dist_table_behind(relid)) != NULL)
		survey = survey_nodes(table, relid, fork);
	UnlockRelationOid(relid, AccessShareLock);
	return survey;
}

static void
survey_add(Survey *sum, const Survey *part)
{
	foreach_node_id (node, cluster_get()->roster)
	{
		if (part->nodes[node] == NULL)
			sum->nodes[node] = NULL;
		for (int i = 0; sum->nodes[node] != NULL && i < sum->zone->npartitions; i++)
		{
			ReplicaSizes *total = &sum->nodes[node][i];
			const ReplicaSizes *more = &part->nodes[node][i];

			total->measured &= more->measured;
			total->sizes.fork += more->sizes.fork;
			total->sizes.table += more->sizes.table;
			total->sizes.indexes += more->sizes.indexes;
		}
	}
}

/* A partitioned table or index counts as the sum of its subtables', which are all in one zone. */
static Survey *
survey_with_subtables(Oid relid, ForkNumber fork)
{
	Survey *sum = NULL;
	ListCell *cell;

	foreach (cell, RELKIND_HAS_PARTITIONS(get_rel_relkind(relid)) ? with_subtables(relid)
																  : list_make1_oid(relid))
	{
		Survey *part = dist_table_behind(lfirst_oid(cell)) != NULL
						   ? survey_take(lfirst_oid(cell), fork)
						   : NULL;

		if (sum == NULL)
			sum = part;
		else if (part != NULL && part->zone->id == sum->zone->id)
			survey_add(sum, part);
	}
	return sum;
}

/* NULL if that replica could not be measured. */
static const Sizes *
survey_replica(const Survey *survey, int partition, int node)
{
	const ReplicaSizes *replicas = survey->nodes[node];

	return replicas != NULL && replicas[partition].measured ? &replicas[partition].sizes : NULL;
}

/* The views of every replica of every table */

typedef struct LeafSize
{
	int node;
	int table;
	int partition;
	ReplicaSizes replica;
} LeafSize;

static void
write_table(StringInfo out, const DistTable *table, Measuring which)
{
	const ReplicaSizes *replicas = replicas_measure(table, table->relid, MAIN_FORKNUM, which);

	for (int i = 0; i < table->zone->npartitions; i++)
	{
		LeafSize leaf = {cluster_get()->self, table->id, i, replicas[i]};

		if (leaf.replica.exists)
			appendBinaryStringInfo(out, (char *) &leaf, sizeof(leaf));
	}
}

static void
write_tables(StringInfo out, Measuring which)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate sizes", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	foreach (cell, dist_tables_all())
	{
		const DistTable *table = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (!table->is_directory)
			write_table(out, table, which);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

static void
serve_all_rows(StringInfo body, StringInfo reply)
{
	write_tables(reply, MEASURE_NONE);
}

static void
serve_all_sizes(StringInfo body, StringInfo reply)
{
	write_tables(reply, MEASURE_UNLOCKED);
}

static void
put_leaf(ReturnSetInfo *result, const LeafSize *leaf)
{
	const Sizes *sizes = &leaf->replica.sizes;
	bool unknown = !leaf->replica.measured;
	Datum values[] = {Int32GetDatum(leaf->node),	  Int32GetDatum(leaf->table),
					  Int32GetDatum(leaf->partition), Int64GetDatum(leaf->replica.rows),
					  Int64GetDatum(sizes->fork),	  Int64GetDatum(sizes->table),
					  Int64GetDatum(sizes->indexes)};
	bool nulls[] = {false, false, false, false, unknown, unknown, unknown};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(colocate_read_leaf_sizes);

Datum
colocate_read_leaf_sizes(PG_FUNCTION_ARGS)
{
	bool with_sizes = PG_GETARG_BOOL(0);
	StringInfo replies;

	if (with_sizes)
		check_right_to_call(F_PG_TOTAL_RELATION_SIZE);
	writes_flush();
	replies = ask_all_nodes(with_sizes ? REQUEST_READ_LEAF_SIZES : REQUEST_READ_LEAF_ROWS, "sizes");

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < replies->len / sizeof(LeafSize); i++)
		put_leaf((ReturnSetInfo *) fcinfo->resultinfo, (LeafSize *) replies->data + i);
	return (Datum) 0;
}

/* The size functions */

static const StockFunction stock_functions[] = {
	{F_PG_RELATION_SIZE_REGCLASS, "pg_relation_size"},
	{F_PG_RELATION_SIZE_REGCLASS_TEXT, "pg_relation_size"},
	{F_PG_TABLE_SIZE, "pg_table_size"},
	{F_PG_INDEXES_SIZE, "pg_indexes_size"},
	{F_PG_TOTAL_RELATION_SIZE, "pg_total_relation_size"},
};

/* The fork that is measured by a function which takes none. */
#define main_fork() CStringGetTextDatum(forkNames[MAIN_FORKNUM])

static bool
is_stock_function(Oid function)
{
	for (int i = 0; i < lengthof(stock_functions); i++)
		if (function == stock_functions[i].function)
			return true;
	return false;
}

static int64
size_as_by(Oid function, const Sizes *sizes)
{
	switch (function)
	{
		case F_PG_TABLE_SIZE:
			return sizes->table;
		case F_PG_INDEXES_SIZE:
			return sizes->indexes;
		case F_PG_TOTAL_RELATION_SIZE:
			return sizes->table + sizes->indexes;
		default:
			return sizes->fork;
	}
}

/* The primary, or else a backup that could be measured. */
static int
one_copy(const Survey *survey, int partition)
{
	const Partition *placement = &survey->zone->partitions[partition];

	if (survey_replica(survey, partition, placement->primary) == NULL)
		foreach_node_id (node, placement->copies)
			if (survey_replica(survey, partition, node) != NULL)
				return node;
	return placement->primary;
}

/*
 * Returns NULL with a warning if a replica is missing.  A sum without it would mislead, and an
 * error would spoil a listing of all tables.
 */
static Datum
survey_sum(FunctionCallInfo fcinfo, const Survey *survey, Oid function, bool all_replicas)
{
	int64 total = 0;

	for (int partition = 0; partition < survey->zone->npartitions; partition++)
	{
		NodeSet nodes = all_replicas ? survey->zone->partitions[partition].copies
									 : NODE_SET(one_copy(survey, partition));

		foreach_node_id (node, nodes)
		{
			const Sizes *sizes = survey_replica(survey, partition, node);

			if (sizes == NULL)
			{
				ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
						errmsg("could not measure partition %d of \"%s\" on node \"%s\"", partition,
							   get_rel_name(PG_GETARG_OID(0)), cluster_get()->members[node].name),
						errdetail_unreachable(NODE_SET(node)),
						errhint("colocate.partition_sizes() shows the other partitions."));
				PG_RETURN_NULL();
			}
			total += size_as_by(function, sizes);
		}
	}
	PG_RETURN_INT64(total);
}

/* Below, the first argument in "fcinfo" is the relation. */
static Datum
size_here(FunctionCallInfo fcinfo, Oid function, Datum fork)
{
	LOCAL_FCINFO(call, 2);
	FmgrInfo stock;
	Datum size;

	/* The form without a fork is written in SQL, and only calls the other. */
	fmgr_info(function == F_PG_RELATION_SIZE_REGCLASS ? F_PG_RELATION_SIZE_REGCLASS_TEXT : function,
			  &stock);
	InitFunctionCallInfoData(*call, &stock, stock.fn_nargs, InvalidOid, NULL, NULL);
	call->args[0] = fcinfo->args[0];
	call->args[1] = (NullableDatum){fork, false};
	size = FunctionCallInvoke(call);
	fcinfo->isnull = call->isnull;
	return size;
}

static Datum
size_in_cluster(FunctionCallInfo fcinfo, Oid function, Datum fork, bool all_replicas)
{
	Oid relid = PG_GETARG_OID(0);
	Survey *survey;

	check_right_to_call(function);
	survey = survey_with_subtables(relid, forkname_to_number(TextDatumGetCString(fork)));
	if (survey == NULL)
		return size_here(fcinfo, function, fork);
	return survey_sum(fcinfo, survey, function, all_replicas);
}

PG_FUNCTION_INFO_V1(colocate_relation_size);
PG_FUNCTION_INFO_V1(colocate_table_size);
PG_FUNCTION_INFO_V1(colocate_indexes_size);
PG_FUNCTION_INFO_V1(colocate_total_relation_size);
PG_FUNCTION_INFO_V1(colocate_redirected_size);
PG_FUNCTION_INFO_V1(colocate_partition_sizes);

Datum
colocate_relation_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_RELATION_SIZE_REGCLASS_TEXT, PG_GETARG_DATUM(1),
						   PG_GETARG_BOOL(2));
}

Datum
colocate_table_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_TABLE_SIZE, main_fork(), PG_GETARG_BOOL(1));
}

Datum
colocate_indexes_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_INDEXES_SIZE, main_fork(), PG_GETARG_BOOL(1));
}

Datum
colocate_total_relation_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_TOTAL_RELATION_SIZE, main_fork(), PG_GETARG_BOOL(1));
}

Datum
colocate_redirected_size(PG_FUNCTION_ARGS)
{
	Oid function = PG_GETARG_OID(2);

	if (!is_stock_function(function))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %u is not one of PostgreSQL's size functions", function));

	/* Whoever lists the leaves or the subtables would otherwise count them twice. */
	if (show_leaves || dist_table_behind(PG_GETARG_OID(0)) == NULL)
	{
		check_right_to_call(function);
		return size_here(fcinfo, function, PG_GETARG_DATUM(1));
	}
	return size_in_cluster(fcinfo, function, PG_GETARG_DATUM(1), false);
}

static const char *
replica_state(const Partition *placement, int node)
{
	if (node_set_has(placement->copies, node))
		return "in_sync";
	return node_set_has(placement->written, node) ? "syncing" : "stale";
}

static void
put_replica(ReturnSetInfo *result, const Survey *survey, int partition, int node)
{
	const Partition *placement = &survey->zone->partitions[partition];
	const Sizes *measured = survey_replica(survey, partition, node);
	Sizes sizes = measured ? *measured : (Sizes){0};
	Datum values[] = {Int32GetDatum(partition),
					  CStringGetTextDatum(cluster_get()->members[node].name),
					  CStringGetTextDatum(node == placement->primary ? "primary" : "backup"),
					  CStringGetTextDatum(replica_state(placement, node)),
					  Int64GetDatum(sizes.fork),
					  Int64GetDatum(sizes.table),
					  Int64GetDatum(sizes.indexes),
					  Int64GetDatum(sizes.table + sizes.indexes)};
	bool nulls[] = {false, false, false, false, !measured, !measured, !measured, !measured};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
colocate_partition_sizes(PG_FUNCTION_ARGS)
{
	Survey *survey;

	check_right_to_call(F_PG_TOTAL_RELATION_SIZE);
	survey = survey_with_subtables(PG_GETARG_OID(0), MAIN_FORKNUM);
	if (survey == NULL && !relation_is_distributed(PG_GETARG_OID(0)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a distributed table or an index of one",
					   DatumGetCString(DirectFunctionCall1(regclassout, PG_GETARG_DATUM(0)))),
				errhint("colocate.total_relation_size() takes any relation."));

	InitMaterializedSRF(fcinfo, 0);
	for (int partition = 0; survey != NULL && partition < survey->zone->npartitions; partition++)
	{
		const Partition *placement = &survey->zone->partitions[partition];

		foreach_node_id (node, placement->written | placement->stale)
			put_replica((ReturnSetInfo *) fcinfo->resultinfo, survey, partition, node);
	}
	return (Datum) 0;
}

static bool
may_measure_distributed_table(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	Const *relation;

	if (!IsA(node, FuncExpr) || !is_stock_function(call->funcid))
		return false;
	relation = linitial(call->args);
	return !IsA(relation, Const) ||
		   (!relation->constisnull &&
			dist_table_behind(DatumGetObjectId(relation->constvalue)) != NULL);
}

static Node *
redirected_size_call(Node *node)
{
	Oid types[] = {REGCLASSOID, TEXTOID, OIDOID};
	FuncExpr *call = (FuncExpr *) node;

	if (list_length(call->args) == 1)
		call->args =
			lappend(call->args, makeConst(TEXTOID, -1, InvalidOid, -1, main_fork(), false, false));
	call->args = lappend(call->args, makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
											   ObjectIdGetDatum(call->funcid), false, true));
	call->funcid = catalog_function("redirected_size", lengthof(types), types, false);
	return node;
}

void
sizes_init(void)
{
	static const Redirection redirection = {stock_functions, lengthof(stock_functions),
											may_measure_distributed_table, redirected_size_call};

	redirection_register(&redirection);
	request_register_special(REQUEST_LEAF_SIZES, serve_sizes, HANDLER_NO_ROWS);
	answer_all_nodes(REQUEST_READ_LEAF_ROWS, serve_all_rows);
	answer_all_nodes(REQUEST_READ_LEAF_SIZES, serve_all_sizes);
}
