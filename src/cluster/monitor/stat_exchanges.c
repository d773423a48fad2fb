/*
 * stat_exchanges.c
 *	  Counts what each statement's Exchanges have sent, and shows it in colocate.stat_exchanges.
 *
 * The counts are in a hash table in shared memory.  The table's lock guards which entries there
 * are, and an entry's spinlock its counts.  When the table is full, the entry that was called
 * longest ago goes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "port/atomics.h"
#include "storage/spin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "base/catalog/catalog.h"
#include "base/util/shared_area.h"
#include "cluster/monitor/internal.h"
#include "query/executor/executor.h"

typedef struct StatementKey
{
	uint64 catalog;
	uint64 role; /* an Oid, without padding */
	uint64 id;
	uint64 shape;
} StatementKey;

typedef struct StatementEntry
{
	StatementKey key;
	slock_t mutex;
	StatementStats stats;
} StatementEntry;

static bool track_exchanges = true;
static int max_statements = 1000;

typedef struct SharedTotals
{
	pg_atomic_uint64 runs;
	pg_atomic_uint64 rows;
	pg_atomic_uint64 bytes;
} SharedTotals;

static SharedTotals *totals;
static HTAB *entries;
static LWLock *entries_lock;

/* Profiles name tables by id, and ids start anew when the extension is created again. */
static uint64
this_catalog(void)
{
	return (uint64) MyDatabaseId << 32 | catalog_relid(CATALOG_ZONE);
}

static bool
find_exchanges(PlanState *state, List **found)
{
	ListCell *cell;

	if (plan_is(state->plan, &dispatch_methods))
		*found = lappend(*found, state);
	if (!plan_is(state->plan, &exchange_methods))
		return planstate_tree_walker(state, find_exchanges, found);

	/* Rows that were on their way when a LIMIT was reached count too. */
	exchange_stop((ExchangeState *) state);
	if (((ExchangeState *) state)->runs > 0)
		*found = list_append_unique_ptr(*found, state);
	foreach (cell, ((ExchangeState *) state)->shuffles)
		(void) find_exchanges(lfirst(cell), found);
	return planstate_tree_walker(state, find_exchanges, found);
}

static ExchangeCounts
counts_of(const PlanState *state)
{
	const ExchangeState *exchange = (const ExchangeState *) state;

	if (plan_is(state->plan, &dispatch_methods))
		return (ExchangeCounts){1, dispatch_traffic(state)};
	return (ExchangeCounts){exchange->runs, exchange->totals.traffic};
}

static void
count_call(StatementEntry *entry, const QueryDesc *query, List *exchanges)
{
	StatementStats *stats = &entry->stats;
	ExchangeCounts added[PROFILE_EXCHANGES] = {0};
	TimestampTz now = GetCurrentStatementStartTimestamp();
	ListCell *cell;

	foreach (cell, exchanges)
	{
		const PlanState *state = lfirst(cell);

		for (int i = 0; i < stats->profile.nexchanges; i++)
		{
			if (stats->profile.exchanges[i].plan_node_id == state->plan->plan_node_id)
				added[i] = counts_of(state);
		}
	}

	/* Without the table's lock, another backend could evict the entry and reuse its memory. */
	Assert(LWLockHeldByMe(entries_lock));
	SpinLockAcquire(&entry->mutex);
	stats->last_call = Max(stats->last_call, now);
	stats->calls++;
	stats->rows_written += query->operation != CMD_SELECT ? query->estate->es_processed : 0;
	for (int i = 0; i < stats->profile.nexchanges; i++)
	{
		stats->exchanges[i].runs += added[i].runs;
		stats->exchanges[i].traffic.rows += added[i].traffic.rows;
		stats->exchanges[i].traffic.bytes += added[i].traffic.bytes;
	}
	SpinLockRelease(&entry->mutex);
}

static void
add_to_totals(List *exchanges)
{
	ListCell *cell;

	foreach (cell, exchanges)
	{
		ExchangeCounts counts = counts_of(lfirst(cell));

		pg_atomic_fetch_add_u64(&totals->runs, counts.runs);
		pg_atomic_fetch_add_u64(&totals->rows, counts.traffic.rows);
		pg_atomic_fetch_add_u64(&totals->bytes, counts.traffic.bytes);
	}
}

ExchangeCounts
statements_totals(void)
{
	return (ExchangeCounts){
		pg_atomic_read_u64(&totals->runs),
		{pg_atomic_read_u64(&totals->rows), pg_atomic_read_u64(&totals->bytes)}};
}

static StatementStats *
describe(const QueryDesc *query, const StatementKey *key, const StringInfoData *text)
{
	StatementStats *stats = palloc0(sizeof(StatementStats));
	const char *role = GetUserNameFromId(key->role, true);

	stats->id = key->id;
	namestrcpy(&stats->role, role != NULL ? role : "");
	memcpy(stats->text, text->data, pg_mbcliplen(text->data, text->len, STATEMENT_TEXT_SIZE - 1));
	stats->profile = *plan_profile(query->plannedstmt);
	return stats;
}

static void
remove_oldest(void)
{
	StatementEntry *oldest = NULL;
	StatementEntry *entry;
	HASH_SEQ_STATUS scan;

	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (oldest == NULL || entry->stats.last_call < oldest->stats.last_call)
			oldest = entry;
	}
	if (oldest != NULL)
		hash_search(entries, &oldest->key, HASH_REMOVE, NULL);
}

/* Another backend may have entered the statement while this one did not hold the lock. */
static StatementEntry *
enter(const StatementKey *key, const StatementStats *description)
{
	StatementEntry *entry = hash_search(entries, key, HASH_FIND, NULL);

	Assert(LWLockHeldByMeInMode(entries_lock, LW_EXCLUSIVE));
	if (entry != NULL)
		return entry;
	if (hash_get_num_entries(entries) >= max_statements)
		remove_oldest();
	entry = hash_search(entries, key, HASH_ENTER, NULL);
	SpinLockInit(&entry->mutex);
	entry->stats = *description;
	return entry;
}

static void
record(const QueryDesc *query, List *exchanges)
{
	StatementKey key = {this_catalog(), GetUserId(), 0, plan_shape(query->plannedstmt)};
	StatementEntry *entry;
	StringInfoData text;

	initStringInfo(&text);
	statement_text_mask(&text, query);
	key.id = hash_bytes_extended((const unsigned char *) text.data, text.len, 0);

	LWLockAcquire(entries_lock, LW_SHARED);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	if (entry == NULL)
	{
		const StatementStats *description;

		/* describe() reads catalogs, which must not be done under an LWLock. */
		LWLockRelease(entries_lock);
		description = describe(query, &key, &text);
		LWLockAcquire(entries_lock, LW_EXCLUSIVE);
		entry = enter(&key, description);
	}
	count_call(entry, query, exchanges);
	LWLockRelease(entries_lock);
}

/* A client may close a portal in a failed subtransaction, where no catalog can be read. */
void
statements_before_end(QueryDesc *query)
{
	if (track_exchanges && IsTransactionState() &&
		(query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
		List *exchanges = NIL;

		(void) find_exchanges(query->planstate, &exchanges);
		add_to_totals(exchanges);
		if (exchanges != NIL)
			record(query, exchanges);
		MemoryContextSwitchTo(caller);
	}
}

static void
serve_read(StringInfo body, StringInfo reply)
{
	uint64 catalog = this_catalog();
	StatementStats copy;
	StatementEntry *entry;
	HASH_SEQ_STATUS scan;

	LWLockAcquire(entries_lock, LW_SHARED);
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->key.catalog != catalog)
			continue;
		SpinLockAcquire(&entry->mutex);
		copy = entry->stats;
		SpinLockRelease(&entry->mutex);
		appendBinaryStringInfo(reply, (const char *) &copy, sizeof(copy));
	}
	LWLockRelease(entries_lock);
}

static void
serve_reset(StringInfo body, StringInfo reply)
{
	uint64 catalog = this_catalog();
	StatementEntry *entry;
	HASH_SEQ_STATUS scan;

	LWLockAcquire(entries_lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->key.catalog == catalog)
			hash_search(entries, &entry->key, HASH_REMOVE, NULL);
	}
	LWLockRelease(entries_lock);
}

List *
statements_gather(void)
{
	StringInfo replies = ask_all_nodes(REQUEST_READ_STATEMENTS, "statements");
	List *statements = NIL;

	for (int offset = 0; offset < replies->len; offset += sizeof(StatementStats))
		statements = lappend(statements, replies->data + offset);
	return statements;
}

/* The view */

static List *
add_table(List *relids, int id)
{
	const DistTable *table = id != NO_TABLE ? dist_table_find(id) : NULL;

	return table != NULL ? list_append_unique_oid(relids, table->relid) : relids;
}

/* A write that runs on the nodes may read no table. */
static Datum
tables_of(const PlanProfile *profile, const ProfiledExchange *exchange)
{
	ArrayBuildState *array = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
	List *relids = add_table(NIL, exchange->written_table);
	ListCell *cell;

	for (int i = 0; i < profile->ninputs; i++)
	{
		if (exchange->inputs & INPUT_SET(i))
			relids = add_table(relids, profile->inputs[i].table);
	}
	if (relids == NIL)
		relids = add_table(relids, profile->written_table);
	list_sort(relids, list_oid_cmp);
	foreach (cell, relids)
		accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false, REGCLASSOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

static void
put_exchange(ReturnSetInfo *result, const StatementStats *stats, int number, bool shows_text)
{
	const ProfiledExchange *exchange = &stats->profile.exchanges[number];
	const ExchangeCounts *counts = &stats->exchanges[number];
	Datum values[] = {NameGetDatum(&stats->role),
					  Int64GetDatum((int64) stats->id),
					  CStringGetTextDatum(shows_text ? stats->text : HIDDEN_STATEMENT),
					  Int32GetDatum(number + 1),
					  CStringGetTextDatum(distribution_name(exchange->distribution)),
					  tables_of(&stats->profile, exchange),
					  BoolGetDatum(exchange->below_join),
					  Int64GetDatum((int64) stats->calls),
					  Int64GetDatum((int64) counts->runs),
					  Int64GetDatum((int64) counts->traffic.rows),
					  Int64GetDatum((int64) counts->traffic.bytes),
					  TimestampTzGetDatum(stats->last_call)};
	bool nulls[lengthof(values)] = {0};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(colocate_read_stat_exchanges);

Datum
colocate_read_stat_exchanges(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, statements_gather())
	{
		const StatementStats *stats = lfirst(cell);
		bool shows_text = may_watch_role(NameStr(stats->role));

		for (int i = 0; i < stats->profile.nexchanges; i++)
		{
			if (stats->exchanges[i].runs > 0)
				put_exchange((ReturnSetInfo *) fcinfo->resultinfo, stats, i, shows_text);
		}
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(colocate_reset_stat_exchanges);

Datum
colocate_reset_stat_exchanges(PG_FUNCTION_ARGS)
{
	(void) ask_all_nodes(REQUEST_RESET_STATEMENTS, "statements");
	PG_RETURN_VOID();
}

static Size
entries_size(void)
{
	return add_size(hash_estimate_size(max_statements, sizeof(StatementEntry)),
					sizeof(SharedTotals));
}

static void
attach_entries(const char *name, LWLock *lock)
{
	HASHCTL control = {.keysize = sizeof(StatementKey), .entrysize = sizeof(StatementEntry)};
	bool found;

	totals = ShmemInitStruct("colocate exchange totals", sizeof(SharedTotals), &found);
	if (!found)
	{
		pg_atomic_init_u64(&totals->runs, 0);
		pg_atomic_init_u64(&totals->rows, 0);
		pg_atomic_init_u64(&totals->bytes, 0);
	}
	entries = ShmemInitHash(name, max_statements, max_statements, &control, HASH_ELEM | HASH_BLOBS);
	entries_lock = lock;
}

void
stat_exchanges_init(void)
{
	static const SharedArea area = {"colocate statements", entries_size, attach_entries};

	DefineCustomBoolVariable("colocate.track_exchanges",
							 "Counts the rows that each statement's Exchanges move.", NULL,
							 &track_exchanges, true, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("colocate.max_tracked_statements",
							"Sets for how many statements this server keeps such counts.", NULL,
							&max_statements, 1000, 10, 20000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	shared_area_register(&area);
	answer_all_nodes(REQUEST_READ_STATEMENTS, serve_read);
	answer_all_nodes(REQUEST_RESET_STATEMENTS, serve_reset);
}
