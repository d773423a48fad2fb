/*
 * table_access.c
 *	  Puts the access method of shell tables together.
 *
 * To maintenance, a shell is a heap that stays empty.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/multixact.h"
#include "commands/vacuum.h"
#include "fmgr.h"
#include "optimizer/plancat.h"
#include "storage/procarray.h"
#include "utils/rel.h"

#include "base/util/compat.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"

/* What PostgreSQL assumes of a table that it has not looked at. */
#define UNKNOWN_PAGES 10

static TableAmRoutine shell_table_methods = {.type = T_TableAmRoutine};

PG_FUNCTION_INFO_V1(colocate_table_handler);

Datum
colocate_table_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&shell_table_methods);
}

/* Only TRUNCATE gives new storage to a shell that is in the catalog, or empties it in place. */
static void
truncate_leaves(Relation shell)
{
	const DistTable *table = dist_table_of(shell);
	ListCell *cell;

	if (table == NULL)
		return;
	leaves_truncate_everywhere(table);
	foreach (cell, table->global_indexes)
		leaves_truncate_everywhere(dist_table(((GlobalIndex *) lfirst(cell))->directory));
}

static void
shell_set_new_storage(Relation shell, const RelationFile *file, char persistence,
					  TransactionId *frozen_xid, MultiXactId *frozen_multi)
{
	truncate_leaves(shell);
	GetHeapamTableAmRoutine()->relation_set_new_storage(shell, file, persistence, frozen_xid,
														frozen_multi);
}

static void
shell_truncate(Relation shell)
{
	truncate_leaves(shell);
	GetHeapamTableAmRoutine()->relation_nontransactional_truncate(shell);
}

static void
shell_copy_for_cluster(Relation old, Relation new, Relation index, bool use_sort,
					   TransactionId oldest_xmin, TransactionId *xid_cutoff,
					   MultiXactId *multi_cutoff, double *tuples, double *vacuumed,
					   double *recently_dead)
{
	missing_values_keep(RelationGetRelid(old));
	*tuples = old->rd_rel->reltuples;
	*vacuumed = *recently_dead = 0;
}

/* Keeps the cluster-wide statistics, and the shell from holding back the database's age. */
static void
shell_vacuum(Relation shell, VacuumParams *params, BufferAccessStrategy strategy)
{
	relation_advance_horizons(shell, GetOldestNonRemovableTransactionId(shell),
							  GetOldestMultiXactId());
}

/* Building an index on the shell resets relpages, but not reltuples. */
static void
shell_estimate_size(Relation shell, int32 *widths, BlockNumber *pages, double *tuples,
					double *all_visible)
{
	Form_pg_class statistics = shell->rd_rel;
	double density =
		(double) (BLCKSZ - SizeOfPageHeaderData) /
		(get_rel_data_width(shell, widths) + MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData));

	*tuples = statistics->reltuples >= 0 ? statistics->reltuples : rint(UNKNOWN_PAGES * density);
	*pages = statistics->relpages > 0 ? statistics->relpages : ceil(*tuples / density);
	*all_visible = *pages > 0 ? Min((double) statistics->relallvisible / *pages, 1) : 0;
}

void
table_access_init(void)
{
	const TableAmRoutine *heap = GetHeapamTableAmRoutine();
	TableAmRoutine *methods = &shell_table_methods;

	/* The same slots, so that a scan set up on the shell can read leaves. */
	methods->slot_callbacks = heap->slot_callbacks;
	methods->parallelscan_estimate = heap->parallelscan_estimate;
	methods->parallelscan_initialize = heap->parallelscan_initialize;
	methods->parallelscan_reinitialize = heap->parallelscan_reinitialize;
	methods->relation_set_new_storage = shell_set_new_storage;
	methods->relation_nontransactional_truncate = shell_truncate;
	methods->relation_copy_data = heap->relation_copy_data;
	methods->relation_size = heap->relation_size;

	methods->relation_copy_for_cluster = shell_copy_for_cluster;
	methods->relation_vacuum = shell_vacuum;
	methods->relation_estimate_size = shell_estimate_size;

	shell_fetch_set_methods(methods);
	shell_write_set_methods(methods);
	shell_index_set_methods(methods);
	foreign_key_triggers_init();
	shell_toast_set_methods(methods);
	shell_scan_init(methods);
}
