/*
 * stats_auto.c
 *	  Analyzes distributed tables when autovacuum would, had they been ordinary.
 *
 * Autovacuum sees changes only in the leaves, whose statistics no plan uses.
 * Once per autovacuum_naptime, the first node that can be reached starts a
 * process that adds up the changes of all nodes and analyzes what is due.  It
 * also clears out the directories of chains, which no single node could do.
 *
 * That process is not one of the worker's services.  Those keep the cluster
 * alive, so they use the reserved connection slots and give up on a lock after a
 * second.  An analysis runs users' index expressions for as long as they take,
 * and must not occupy the slots that failover needs.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "network/link/link.h"
#include "query/maintenance/internal.h"
#include "transaction/daemon/daemon.h"

#define TICK_MS 1000

PGDLLEXPORT void colocate_auto_analyze_main(Datum database);

/* Replies with nothing if the table is gone, or is locked by DDL. */
static void
serve_changes(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_find(pq_getmsgint(body, 4));
	bool analyzed;

	if (table == NULL || !ConditionalLockRelationOid(table->relid, AccessShareLock))
		return;

	/* A DROP may have committed between the first look and the lock. */
	if (dist_table(table->relid) != NULL)
	{
		pq_sendint64(reply, changes_since_analysis(table, &analyzed));
		pq_sendbyte(reply, analyzed);
	}
}

/* The number of changes above which the table is due, or -1 if it never is. */
static double
analyze_threshold(Oid relid)
{
	Relation shell = table_open(relid, NoLock);
	const StdRdOptions *options = (const StdRdOptions *) shell->rd_options;
	double base = autovacuum_anl_thresh;
	double scale = autovacuum_anl_scale;
	double threshold;

	if (options != NULL && options->autovacuum.analyze_threshold >= 0)
		base = options->autovacuum.analyze_threshold;
	if (options != NULL && options->autovacuum.analyze_scale_factor >= 0)
		scale = options->autovacuum.analyze_scale_factor;
	threshold = base + scale * Max(shell->rd_rel->reltuples, 0);
	if (options != NULL && !options->autovacuum.enabled)
		threshold = -1;

	table_close(shell, NoLock);
	return threshold;
}

/* A table is also due if some nodes have statistics and others, which joined later, have none. */
static bool
is_due(int table_id)
{
	NodeSet nodes = nodes_reachable(cluster_get()->nodes);
	StringInfo replies[MAX_NODES];
	StringInfoData body;
	NodeSet analyzed = 0;
	int64 changes = 0;
	double threshold;

	initStringInfo(&body);
	pq_sendint32(&body, table_id);
	fan_out(nodes, REQUEST_COUNT_CHANGES, EFFECT_READS, &body, replies);
	foreach_node_id (node, nodes)
	{
		if (replies[node]->cursor == replies[node]->len)
			return false;
		changes += pq_getmsgint64(replies[node]);
		if (pq_getmsgbyte(replies[node]))
			analyzed |= NODE_SET(node);
	}

	threshold = analyze_threshold(dist_table_by_id(table_id)->relid);
	return threshold >= 0 && (changes > threshold || (analyzed != 0 && analyzed != nodes));
}

static void
analyze_if_due(void *arg)
{
	int table_id = *(int *) arg;

	if (catalog_ready() && is_due(table_id))
		stats_refresh(table_id, VACOPT_ANALYZE | VACOPT_SKIP_LOCKED, NIL);
}

/* When the previous process was started, or 0. */
static Moment
previous_start(void)
{
	Moment start;

	memcpy(&start, MyBgworkerEntry->bgw_extra, sizeof(start));
	return start;
}

static void
skip_unless_due(void *arg)
{
	ChainVacuum *vacuum = arg;

	vacuum->done = !catalog_ready() || !chain_vacuum_is_due(vacuum->directory, previous_start());
}

static void
take_step(void *vacuum)
{
	chain_vacuum_step(vacuum);
}

static void
vacuum_chain_if_due(int directory_id)
{
	ChainVacuum vacuum = {.directory = directory_id, .options = VACOPT_VACUUM | VACOPT_SKIP_LOCKED};
	bool committed = process_run_transaction(skip_unless_due, &vacuum);

	while (committed && !vacuum.done)
		committed = process_run_transaction(take_step, &vacuum);
}

/* The ids of the users' tables, and of the chains' directories. */
static void
list_tables(List **tables, List **directories)
{
	ListCell *cell;

	StartTransactionCommand();
	foreach (cell, catalog_ready() ? dist_tables_all() : NIL)
	{
		const DistTable *table = lfirst(cell);
		MemoryContext transaction = MemoryContextSwitchTo(TopMemoryContext);

		if (!table->is_directory)
			*tables = lappend_int(*tables, table->id);
		else if (!OidIsValid(table->unique_index))
			*directories = lappend_int(*directories, table->id);
		MemoryContextSwitchTo(transaction);
	}
	CommitTransactionCommand();
}

void
colocate_auto_analyze_main(Datum database)
{
	List *tables = NIL;
	List *directories = NIL;
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);

	/* Settings of the database or of the role must not apply, as they do not to autovacuum. */
	SetConfigOption("search_path", "", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);

	/* An error, such as one from an index expression, must not keep the other tables waiting. */
	list_tables(&tables, &directories);
	foreach (cell, tables)
		(void) process_run_transaction(analyze_if_due, &lfirst_int(cell));
	foreach (cell, directories)
		vacuum_chain_if_due(lfirst_int(cell));
}

static bool
is_first_reachable_node(void)
{
	const Cluster *cluster = cluster_get();

	return nodes_reachable(cluster->nodes & (NODE_SET(cluster->self) - 1)) == 0;
}

/* Analyses take too long for the database's worker, which also finishes transactions. */
static void
start_when_due(void)
{
	static BackgroundWorkerHandle *last_process;
	static Moment last_start;
	static Moment last_process_start;
	BackgroundWorker process;
	MemoryContext caller;
	pid_t pid;

	if (!AutoVacuumingActive() ||
		(last_start != 0 && !has_lasted(last_start, autovacuum_naptime * INT64CONST(1000))))
		return;
	if (last_process != NULL)
	{
		if (GetBackgroundWorkerPid(last_process, &pid) != BGWH_STOPPED)
			return;
		pfree(last_process);
		last_process = NULL;
	}

	last_start = steady_clock();
	if (!catalog_ready() || dist_tables_all() == NIL || !is_first_reachable_node())
		return;

	process = process_describe("colocate analyze", "colocate_auto_analyze_main");
	process.bgw_restart_time = BGW_NEVER_RESTART;
	process.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	memcpy(process.bgw_extra, &last_process_start, sizeof(Moment));
	caller = MemoryContextSwitchTo(TopMemoryContext);
	if (RegisterDynamicBackgroundWorker(&process, &last_process))
		last_process_start = last_start;
	else
		ereport(LOG, errmsg("could not start a process to analyze distributed tables"),
				errhint("Increase max_worker_processes."));
	MemoryContextSwitchTo(caller);
}

void
auto_analyze_init(void)
{
	request_register(REQUEST_COUNT_CHANGES, serve_changes);
	worker_register_task(start_when_due, TICK_MS);
}
