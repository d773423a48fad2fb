/*
 * partition_sizes.c
 *	  The function behind the views of every replica's rows and size.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "cluster/monitor/internal.h"
#include "storage/shell/shell.h"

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
serve_rows(StringInfo body, StringInfo reply)
{
	write_tables(reply, MEASURE_NONE);
}

static void
serve_sizes(StringInfo body, StringInfo reply)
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

void
partition_sizes_init(void)
{
	answer_all_nodes(REQUEST_READ_LEAF_ROWS, serve_rows);
	answer_all_nodes(REQUEST_READ_LEAF_SIZES, serve_sizes);
}
