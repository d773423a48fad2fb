/*
 * leaf_sizes.c
 *	  The rows and the disk space of a distributed table or its index, on each node.
 *
 * Each node applies PostgreSQL's own functions to its leaves.  A directory does
 * the work of an index, so it counts as one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "cluster/monitor/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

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

/* A crash resets the counters, and leaves what the last VACUUM or ANALYZE found. */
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

ReplicaSizes *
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

const DistTable *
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

/* As in PostgreSQL the lock is not kept, or a listing of many tables would run out of them. */
Survey *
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

const Sizes *
survey_replica(const Survey *survey, int partition, int node)
{
	const ReplicaSizes *replicas = survey->nodes[node];

	return replicas != NULL && replicas[partition].measured ? &replicas[partition].sizes : NULL;
}

void
leaf_sizes_init(void)
{
	request_register(REQUEST_LEAF_SIZES, serve_sizes);
}
