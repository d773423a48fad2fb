/*
 * stats.c
 *	  Statistics of a whole distributed table, kept with its shell on every node.
 *
 * The coordinator asks for the size of one copy of each partition, and then for
 * a sample in proportion to those sizes.  It sends the whole sample to every
 * node, and each computes the statistics for itself.  They come out the same,
 * and no OID has to be translated.  A table with subtables gets a second set, from a
 * sample of them all.
 */
#include "postgres.h"

#include <math.h>

#include "access/multixact.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "query/maintenance/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

/* A sample is one message, and several copies of it are in memory at once. */
#define MAX_SAMPLE_BYTES (128.0 * 1024 * 1024)

/* What the coordinator has learned about a table. */
typedef struct MeasuredTable
{
	const DistTable *table;
	Relation shell;
	NodeSet sources;			 /* the nodes that are read */
	List *partitions[MAX_NODES]; /* those that each is read for */
	double pages[MAX_NODES];
	RelationSize total;
	List *indexes; /* IndexSizes */
} MeasuredTable;

static void
put_size(StringInfo out, const RelationSize *size)
{
	pq_sendfloat8(out, size->pages);
	pq_sendfloat8(out, size->tuples);
	pq_sendfloat8(out, size->all_visible);
}

static void
accumulate_size(StringInfo in, RelationSize *size)
{
	size->pages += pq_getmsgfloat8(in);
	size->tuples += pq_getmsgfloat8(in);
	size->all_visible += pq_getmsgfloat8(in);
}

static void
put_index_sizes(StringInfo out, List *indexes)
{
	ListCell *cell;

	pq_sendint32(out, list_length(indexes));
	foreach (cell, indexes)
	{
		IndexSize *index = lfirst(cell);

		string_write(out, get_rel_name(index->oid));
		put_size(out, &index->size);
	}
}

/* Indexes that this node lacks, such as one being built concurrently, are passed over. */
static void
add_index_sizes(StringInfo in, Relation shell, List *indexes)
{
	for (int count = pq_getmsgint(in, 4); count > 0; count--)
	{
		Oid oid = get_relname_relid(string_read(in), RelationGetNamespace(shell));
		RelationSize unused = {0};
		RelationSize *size = &unused;
		ListCell *cell;

		foreach (cell, indexes)
			if (((IndexSize *) lfirst(cell))->oid == oid)
				size = &((IndexSize *) lfirst(cell))->size;
		accumulate_size(in, size);
	}
}

static List *
empty_index_sizes(Relation shell)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(shell))
		if (get_index_isvalid(lfirst_oid(cell)))
		{
			IndexSize *index = palloc0(sizeof(IndexSize));

			index->oid = lfirst_oid(cell);
			indexes = lappend(indexes, index);
		}
	return indexes;
}

static StringInfo
partitions_body(const MeasuredTable *measured, int node)
{
	StringInfo body = makeStringInfo();
	ListCell *cell;

	pq_sendint32(body, measured->table->id);
	pq_sendint16(body, list_length(measured->partitions[node]));
	foreach (cell, measured->partitions[node])
		pq_sendint16(body, lfirst_int(cell));
	return body;
}

static const DistTable *
get_partitions(StringInfo body, List **partitions)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));

	*partitions = NIL;
	for (int count = pq_getmsgint(body, 2); count > 0; count--)
		*partitions = lappend_int(*partitions, pq_getmsgint(body, 2));
	return table;
}

static void
serve_measure(StringInfo body, StringInfo reply)
{
	List *partitions;
	const DistTable *table = get_partitions(body, &partitions);
	Relation shell = table_open(table->relid, NoLock);
	List *indexes = empty_index_sizes(shell);
	RelationSize total = {0};
	ListCell *cell;

	foreach (cell, partitions)
	{
		ListCell *index_cell;

		size_add_clone(leaf_oid(table, lfirst_int(cell)), &total);
		foreach (index_cell, indexes)
		{
			IndexSize *index = lfirst(index_cell);

			size_add_clone(leaf_index_oid(table, lfirst_int(cell), index->oid), &index->size);
		}
	}
	put_size(reply, &total);
	put_index_sizes(reply, indexes);
	table_close(shell, NoLock);
}

static void
serve_sample(StringInfo body, StringInfo reply)
{
	List *partitions;
	const DistTable *table = get_partitions(body, &partitions);
	Oid shape = dist_table_by_id(pq_getmsgint(body, 4))->relid;
	SampleLimits limits;

	limits.blocks = pq_getmsgint(body, 4);
	limits.rows = pq_getmsgint(body, 4);
	limits.bytes = pq_getmsgint(body, 4);
	sample_write(reply, table, shape, partitions, &limits);
}

static void
put_columns(StringInfo out, List *columns)
{
	ListCell *cell;

	pq_sendint16(out, list_length(columns));
	foreach (cell, columns)
		string_write(out, strVal(lfirst(cell)));
}

static List *
get_columns(StringInfo in)
{
	List *columns = NIL;

	for (int count = pq_getmsgint(in, 2); count > 0; count--)
		columns = lappend(columns, makeString(pstrdup(string_read(in))));
	return columns;
}

static void
compute_from_sample(StringInfo body, Relation shell, List *columns, bool inherited,
					double total_rows, List *indexes)
{
	OwnerRights rights = owner_rights_begin(shell);
	Analysis *analysis = analysis_prepare(shell, columns, inherited);
	int nrows;
	HeapTuple *rows = samples_read(body, RelationGetDescr(shell), &nrows);
	ListCell *cell;

	analysis_run(analysis, rows, nrows, total_rows);
	foreach (cell, indexes)
	{
		IndexSize *index = lfirst(cell);

		index->size.tuples = ceil(analysis_index_fraction(analysis, index->oid) * total_rows);
	}
	owner_rights_end(rights);
}

static void
serve_store(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));
	Relation shell = table_open(table->relid, NoLock);
	List *indexes = empty_index_sizes(shell);
	TimestampTz start = GetCurrentTimestamp();
	RelationSize total = {0};
	bool analyzed_all = false;

	/*
	 * An earlier ANALYZE in this transaction may have written the same catalog rows.  Unless we see
	 * its versions, CatalogTupleUpdate() fails on a row that is already updated.
	 */
	CommandCounterIncrement();

	accumulate_size(body, &total);
	add_index_sizes(body, shell, indexes);
	if (body->cursor < body->len)
	{
		List *columns = get_columns(body);

		compute_from_sample(body, shell, columns, false, total.tuples, indexes);
		analyzed_all = columns == NIL;

		/* Dead rows are the leaves' business: they would draw autovacuum to the shell. */
		report_analyze(shell, total.tuples, analyzed_all, start);
	}
	size_store(table, shell, &total, indexes, analyzed_all);
	table_close(shell, NoLock);
	CommandCounterIncrement();
}

static void
serve_store_inherited(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));
	Relation rel = table_open(table->relid, NoLock);
	TimestampTz start = GetCurrentTimestamp();
	double rows = pq_getmsgfloat8(body);
	List *columns = get_columns(body);

	CommandCounterIncrement();
	compute_from_sample(body, rel, columns, true, rows, NIL);
	if (table->is_partitioned)
	{
		update_relation_size(rel, InvalidBlockNumber, rows, 0);
		report_analyze(rel, 0, columns == NIL, start);
	}
	table_close(rel, NoLock);
	CommandCounterIncrement();
}

/* Reads each partition on its primary if it can. */
static void
choose_sources(MeasuredTable *measured, NodeSet reachable)
{
	const Zone *zone = measured->table->zone;

	for (int p = 0; p < zone->npartitions; p++)
	{
		const Partition *partition = &zone->partitions[p];
		int node = node_set_has(reachable, partition->primary)
					   ? partition->primary
					   : node_set_next(partition->copies & reachable, -1);

		if (node < 0)
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("no node that holds partition %d of \"%s\" can be reached", p,
						   RelationGetRelationName(measured->shell)),
					errhint("Start node \"%s\".", cluster_get()->members[partition->primary].name));
		measured->sources |= NODE_SET(node);
		measured->partitions[node] = lappend_int(measured->partitions[node], p);
	}
}

static void
measure(MeasuredTable *measured)
{
	StringInfo bodies[MAX_NODES];
	StringInfo replies[MAX_NODES];

	foreach_node_id (node, measured->sources)
		bodies[node] = partitions_body(measured, node);
	fan_out_each(measured->sources, REQUEST_MEASURE, EFFECT_READS, bodies, replies);

	measured->indexes = empty_index_sizes(measured->shell);
	foreach_node_id (node, measured->sources)
	{
		double before = measured->total.pages;

		accumulate_size(replies[node], &measured->total);
		add_index_sizes(replies[node], measured->shell, measured->indexes);
		measured->pages[node] = measured->total.pages - before;
	}
}

static int
rows_wanted(Relation shell, List *columns, bool inherited)
{
	OwnerRights rights = owner_rights_begin(shell);
	int rows = analysis_rows_wanted(analysis_prepare(shell, columns, inherited));

	owner_rights_end(rights);
	return rows;
}

/*
 * Returns each node's sample, and replaces the estimate of the rows with theirs.  They are part of
 * a sample of "whole", which has so many pages.
 */
static List *
gather_samples(MeasuredTable *measured, int wanted, const DistTable *whole, double pages)
{
	double bytes = Min(maintenance_work_mem * 1024.0, MAX_SAMPLE_BYTES);
	StringInfo bodies[MAX_NODES];
	StringInfo replies[MAX_NODES];
	List *samples = NIL;

	foreach_node_id (node, measured->sources)
	{
		double share = Max(measured->pages[node], 1) / Max(pages, 1);

		/* Rows are not quite in proportion to pages, so each node sends some to spare. */
		bodies[node] = partitions_body(measured, node);
		pq_sendint32(bodies[node], whole->id);
		pq_sendint32(bodies[node], ceil(wanted * share));
		pq_sendint32(bodies[node], Min(wanted, ceil(2 * wanted * share)));
		pq_sendint32(bodies[node], ceil(bytes * share));
	}
	fan_out_each(measured->sources, REQUEST_SAMPLE, EFFECT_READS, bodies, replies);

	measured->total.tuples = 0;
	foreach_node_id (node, measured->sources)
	{
		samples = lappend(samples, replies[node]);
		measured->total.tuples += sample_population(replies[node]);
	}
	return samples;
}

/* Each request holds a copy of the body, so a large one goes to a few nodes at a time. */
static void
store_everywhere(NodeSet nodes, RequestKind kind, StringInfo body)
{
	while (nodes != 0)
	{
		NodeSet batch = 0;

		foreach_node_id (node, nodes)
			if (batch == 0 || node_set_size(batch) * (double) body->len < MAX_SAMPLE_BYTES)
				batch |= NODE_SET(node);
		fan_out(batch, kind, EFFECT_WRITES, body, NULL);
		nodes &= ~batch;
	}

	/*
	 * The handlers have advanced their command counters, and our next command must see their rows.
	 */
	requests_catch_up();
}

static void
refresh_locked(const DistTable *table, NodeSet nodes, bits32 options, List *columns)
{
	MeasuredTable measured = {.table = table, .shell = table_open(table->relid, NoLock)};
	int level = (options & VACOPT_VERBOSE) ? INFO : DEBUG2;
	List *samples = NIL;
	StringInfoData body;
	int wanted = 0;

	choose_sources(&measured, nodes);
	measure(&measured);
	if (options & VACOPT_ANALYZE)
	{
		wanted = rows_wanted(measured.shell, columns, false);
		samples = gather_samples(&measured, wanted, table, measured.total.pages);
	}

	initStringInfo(&body);
	pq_sendint32(&body, table->id);
	put_size(&body, &measured.total);
	put_index_sizes(&body, measured.indexes);
	if (options & VACOPT_ANALYZE)
	{
		int nrows;

		put_columns(&body, columns);
		nrows = samples_combine(&body, samples, wanted);
		ereport(level,
				errmsg("\"%s\": %d rows in sample, %.0f estimated total rows in %d partitions",
					   RelationGetRelationName(measured.shell), nrows, measured.total.tuples,
					   table->zone->npartitions));
	}
	table_close(measured.shell, NoLock);
	store_everywhere(nodes, REQUEST_STORE_STATISTICS, &body);
}

/* The MeasuredTables of those shells that have rows.  Adds their pages. */
static List *
measure_subtables(const DistTable *table, NodeSet nodes, bits32 options, double *pages)
{
	List *subtables = NIL;
	ListCell *cell;

	foreach (cell, shells_of(table->relid))
	{
		const DistTable *shell = dist_table(lfirst_oid(cell));
		MeasuredTable *measured = palloc0(sizeof(MeasuredTable));

		measured->table =
			shell != NULL ? maintenance_lock(shell->id, nodes, AccessShareLock, options) : NULL;
		if (measured->table == NULL)
			continue;
		measured->shell = table_open(measured->table->relid, NoLock);
		choose_sources(measured, nodes);
		measure(measured);
		table_close(measured->shell, NoLock);
		*pages += measured->total.pages;
		if (measured->total.pages > 0)
			subtables = lappend(subtables, measured);
	}
	return subtables;
}

static void
refresh_inherited(const DistTable *table, NodeSet nodes, bits32 options, List *columns)
{
	Relation rel = table_open(table->relid, NoLock);
	int wanted = rows_wanted(rel, columns, true);
	double pages = 0;
	double rows = 0;
	List *samples = NIL;
	StringInfo body = makeStringInfo();
	ListCell *cell;

	table_close(rel, NoLock);
	foreach (cell, measure_subtables(table, nodes, options, &pages))
	{
		samples = list_concat(samples, gather_samples(lfirst(cell), wanted, table, pages));
		rows += ((MeasuredTable *) lfirst(cell))->total.tuples;
	}
	pq_sendint32(body, table->id);
	pq_sendfloat8(body, rows);
	put_columns(body, columns);
	(void) samples_combine(body, samples, wanted);
	store_everywhere(nodes, REQUEST_STORE_INHERITED_STATISTICS, body);
}

/* A node that is down keeps its old statistics, which is no reason to deny the others new ones. */
void
stats_refresh(int table_id, bits32 options, List *columns)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate analyze", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const DistTable *table;
	NodeSet nodes;

	PushActiveSnapshot(GetTransactionSnapshot());

	/* The sample is to include what this transaction has written, as on one server. */
	writes_flush();
	nodes = nodes_reachable(cluster_get()->nodes);
	table = maintenance_lock(table_id, nodes, ShareUpdateExclusiveLock, options);
	if (table != NULL && !table->is_partitioned)
		refresh_locked(table, nodes, options, columns);
	if (table != NULL && (options & VACOPT_ANALYZE) &&
		list_length(with_subtables(table->relid)) > 1)
		refresh_inherited(table, nodes, options, columns);
	PopActiveSnapshot();

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
stats_init(void)
{
	request_register(REQUEST_MEASURE, serve_measure);
	request_register(REQUEST_SAMPLE, serve_sample);
	request_register(REQUEST_STORE_STATISTICS, serve_store);
	request_register(REQUEST_STORE_INHERITED_STATISTICS, serve_store_inherited);
}
