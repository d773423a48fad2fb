/*
 * probe.c
 *	  Asking the nodes about many outer rows in one request.
 *
 * An Exchange in a correlated subquery, or on the inner side of a nested loop, runs once for each
 * outer row.  A probe is such a run that is made early, for a row that read_ahead.c has at hand.  A
 * round sends each node its probes together, and keeps the answers for the rescans that follow.
 *
 * An answer is found by the parameters' values, never by counting rescans.  So nothing depends on
 * which outer rows come to need the Exchange, and a wrong guess only wastes work.  The size of a
 * round follows from the use that was made of the last, which bounds that waste.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "network/settings/settings.h"
#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"

/* One outer row is not worth sending a second plan. */
#define FIRST_SINGLE_RUNS 1
#define FIRST_PROBES 32
#define MIN_PROBES 4
#define GROWTH 4

/* So many probes cost about as much as one run with a request of its own. */
#define PROBES_PER_RUN 4

typedef struct Probe
{
	StringInfoData values; /* as they are sent */
	uint32 hash;
	int next; /* in its bucket, or -1 */
	Bitmapset *partitions;
	int *starts;	  /* by stream: where the answer is in its batch, or 0 if it was not asked */
	int forecast_end; /* the position after its rows in the Exchange's own forecast */
	bool used;
} Probe;

struct Prober
{
	ExchangeState *exchange;
	List *fields; /* see ProbeField */
	List *params;
	StreamSource source;
	int size;		 /* the most probes in the next round */
	int single_runs; /* to come before it */
	int pause;		 /* how many of those follow a round that was of no use */

	int64 runs_answered;

	/* The last round */
	MemoryContext context;
	uint64 settings_version;
	Oid user;
	TimestampTz statement_start; /* when its arguments were last found unchanged */
	Probe *probes;
	int count;
	int *buckets; /* as many as there may be probes */
	int answered; /* so many of the first have been answered by all their nodes */
	int used;
	int hits; /* a probe may be used more than once */
	List *streams;
};

/*
 * A value that names an object may name a temporary one, and encoding it then raises an error.  A
 * single run would not, if no row needs it or if it stays on this node.
 */
static bool
can_always_encode(const EState *estate, List *params)
{
	ListCell *cell;

	foreach (cell, params)
	{
		Oid type = list_nth_oid(estate->es_plannedstmt->paramExecTypes, lfirst_int(cell));

		if (!type_is_portable(type) && !type_is_enum(getBaseType(type)))
			return false;
	}
	return true;
}

Prober *
prober_create(ExchangeState *exchange, List *fields)
{
	Prober *prober;

	if (!can_always_encode(exchange->base.ss.ps.state, list_nth(fields, PROBE_PARAMS)))
		return NULL;
	prober = palloc0(sizeof(Prober));
	prober->exchange = exchange;
	prober->fields = fields;
	prober->params = list_nth(fields, PROBE_PARAMS);
	prober->size = FIRST_PROBES;
	prober->single_runs = FIRST_SINGLE_RUNS;
	prober->pause = 1;
	return prober;
}

static ParamExecData *
param_of(const Prober *prober, int id)
{
	return &prober->exchange->base.ss.ps.ps_ExprContext->ecxt_param_exec_vals[id];
}

/* For the values that the parameters have now. */
static Probe
probe_create(const Prober *prober)
{
	List *types = prober->exchange->base.ss.ps.state->es_plannedstmt->paramExecTypes;
	Probe probe = {0};
	ListCell *cell;

	/* initStringInfo() would take a kilobyte for what is mostly a few bytes. */
	probe.values = (StringInfoData){.data = palloc0(16), .maxlen = 16};
	foreach (cell, prober->params)
	{
		const ParamExecData *param = param_of(prober, lfirst_int(cell));

		value_write(&probe.values, list_nth_oid(types, lfirst_int(cell)), param->value,
					param->isnull);
	}
	probe.hash = hash_bytes((const unsigned char *) probe.values.data, probe.values.len);
	return probe;
}

/* The number of the round's probe with the same values, or -1. */
static int
probe_find(const Prober *prober, const Probe *wanted)
{
	if (prober->count == 0)
		return -1;
	for (int i = prober->buckets[wanted->hash % prober->size]; i >= 0; i = prober->probes[i].next)
	{
		const Probe *probe = &prober->probes[i];

		if (probe->hash == wanted->hash && probe->values.len == wanted->values.len &&
			memcmp(probe->values.data, wanted->values.data, wanted->values.len) == 0)
			return i;
	}
	return -1;
}

static void
end_round(Prober *prober)
{
	if (prober->count == 0)
		return;
	prober->size = prober->used == prober->count ? GROWTH * prober->count : 2 * prober->used;
	prober->size = Max(Min(prober->size, MAX_PROBES), MIN_PROBES);
	prober->single_runs = prober->hits > 1 ? 0 : prober->pause;
	prober->pause = prober->hits > 1 ? 1 : Min(2 * prober->pause, MAX_PROBES);
	prober->count = prober->used = prober->hits = 0;
}

/* The answers hold for as long as no parameter changes but those that they are found by. */
void
prober_rescan(Prober *prober)
{
	const Bitmapset *changed = prober->exchange->base.ss.ps.chgParam;
	List *irrelevant = list_nth(prober->fields, PROBE_IRRELEVANT_PARAMS);
	int id = -1;

	while ((id = bms_next_member(changed, id)) >= 0)
	{
		if (!list_member_int(prober->params, id) && !list_member_int(irrelevant, id))
			end_round(prober);
	}
}

/*
 * Finding them takes memory for each value of an IN list, which a round must not pile up.  What is
 * on every node is read here, where probes spare starting an executor for each row.
 */
static Bitmapset *
probe_partitions(ExchangeState *exchange)
{
	ExprContext *scratch = exchange->base.ss.ps.ps_ExprContext;
	MemoryContext caller;
	Bitmapset *partitions;

	if (exchange->zone == NULL)
		return bms_make_singleton(0);
	ResetExprContext(scratch);
	caller = MemoryContextSwitchTo(scratch->ecxt_per_tuple_memory);
	partitions = pruner_select(exchange->pruner, exchange->zone, exchange->source.cut);
	MemoryContextSwitchTo(caller);
	return bms_copy(partitions);
}

/*
 * Adds a probe for the values that the parameters have now, and returns whether the round may go
 * on.  A key that raises an error confines nothing, which only a single run knows how to handle.
 */
static bool
add_probe(Prober *prober, int *bytes)
{
	ExchangeState *exchange = prober->exchange;
	Probe probe = probe_create(prober);

	if (probe_find(prober, &probe) >= 0)
	{
		pfree(probe.values.data);
		return true;
	}

	probe.partitions = probe_partitions(exchange);
	if ((exchange->flags & EXCHANGE_CONFINED) && bms_membership(probe.partitions) == BMS_MULTIPLE)
		return false;
	probe.next = prober->buckets[probe.hash % prober->size];
	prober->buckets[probe.hash % prober->size] = prober->count;
	prober->probes[prober->count++] = probe;
	*bytes += probe.values.len;
	return prober->count < prober->size && *bytes < MAX_BATCH_BYTES;
}

/* Gives the parameters the values of one outer row after another, and then their own again. */
static void
choose_probes(Prober *prober, ReadAhead *ahead)
{
	ParamExecData *own = palloc(sizeof(ParamExecData) * list_length(prober->params));
	TupleTableSlot *row;
	int distance = 0;
	int bytes = 0;
	ListCell *id;
	ListCell *column;

	foreach (id, prober->params)
		own[foreach_current_index(id)] = *param_of(prober, lfirst_int(id));
	prober->probes = palloc(sizeof(Probe) * prober->size);
	prober->buckets = memset(palloc(sizeof(int) * prober->size), -1, sizeof(int) * prober->size);
	while (add_probe(prober, &bytes) && (row = read_ahead_peek(ahead, distance++)) != NULL)
	{
		prober->exchange->flags |= EXCHANGE_GUESSING;
		forboth (id, prober->params, column, list_nth(prober->fields, PROBE_COLUMNS))
		{
			ParamExecData *param = param_of(prober, lfirst_int(id));

			param->value = slot_getattr(row, lfirst_int(column), &param->isnull);
		}
	}
	prober->exchange->flags &= ~EXCHANGE_GUESSING;
	foreach (id, prober->params)
		*param_of(prober, lfirst_int(id)) = own[foreach_current_index(id)];
	read_ahead_want(ahead, GROWTH * (distance + 1));
}

static StringInfo
request_for(const Prober *prober, const Stream *stream)
{
	StringInfo request = makeStringInfo();
	ListCell *cell;

	pq_sendint32(request, list_length(prober->params));
	foreach (cell, prober->params)
		pq_sendint32(request, lfirst_int(cell));
	for (int i = 0; i < prober->count; i++)
	{
		const Probe *probe = &prober->probes[i];
		Bitmapset *partitions = bms_intersect(probe->partitions, stream->partitions);
		int partition = -1;

		if (bms_is_empty(partitions))
			continue;
		pq_sendint16(request, bms_num_members(partitions));
		while ((partition = bms_next_member(partitions, partition)) >= 0)
			pq_sendint16(request, partition);
		pq_sendbytes(request, probe->values.data, probe->values.len);
		bms_free(partitions);
	}
	return request;
}

static void
find_answers(Prober *prober, const Stream *stream, int number)
{
	BatchHeader batch;
	ProbeHeader answer = {.rows_end = sizeof(BatchHeader)};

	memcpy(&batch, stream->batch->data, sizeof(batch));
	for (int i = 0; i < prober->answered; i++)
	{
		Probe *probe = &prober->probes[i];

		if (!bms_overlap(probe->partitions, stream->partitions))
			continue;
		if (answer.rows_end == batch.rows_end)
			prober->answered = i;
		else
		{
			probe->starts[number] = answer.rows_end;
			memcpy(&answer, stream->batch->data + answer.rows_end, sizeof(answer));
		}
	}
}

static void
ask_nodes(Prober *prober)
{
	ExchangeState *exchange = prober->exchange;
	Bitmapset *partitions = NULL;
	ListCell *cell;

	for (int i = 0; i < prober->count; i++)
		partitions = bms_add_members(partitions, prober->probes[i].partitions);
	exchange_create_streams(exchange, partitions);
	prober->streams = exchange->streams;
	prober->source = exchange->source;
	prober->source.call.fragment = list_nth(prober->fields, PROBE_FRAGMENT);
	prober->source.fragment_id =
		DatumGetInt64(list_nth_node(Const, prober->fields, PROBE_FRAGMENT_ID)->constvalue);

	foreach (cell, prober->streams)
	{
		Stream *stream = lfirst(cell);

		if (exchange->zone == NULL)
			stream->partitions = partitions;
		stream->source = &prober->source;
		stream->probes = request_for(prober, stream);
		stream_request(stream);
	}
	requests_flush();

	/* This node does its share while the others are at work. */
	foreach (cell, prober->streams)
	{
		if (((Stream *) lfirst(cell))->node == cluster_get()->self)
			stream_await_start(lfirst(cell));
	}
	prober->answered = prober->count;
	for (int i = 0; i < prober->count; i++)
		prober->probes[i].starts = palloc0(sizeof(int) * list_length(prober->streams));
	foreach (cell, prober->streams)
	{
		if (!((Stream *) lfirst(cell))->started)
			stream_await_start(lfirst(cell));
		find_answers(prober, lfirst(cell), foreach_current_index(cell));
	}

	/* This counts the round in the Exchange's totals. */
	exchange_stop(exchange);
}

/* A stream for each node that has answered.  Only one probe's can be read at a time. */
static List *
answer_streams(const Prober *prober, const Probe *probe)
{
	List *streams = NIL;
	ListCell *cell;

	foreach (cell, prober->streams)
	{
		const Stream *round = lfirst(cell);
		int start = probe->starts[foreach_current_index(cell)];
		ProbeHeader answer;

		if (start == 0)
			continue;
		round->batch->cursor = start;
		pq_copymsgbytes(round->batch, (char *) &answer, sizeof(answer));
		streams = lappend(streams, stream_of_rows(round, answer.nrows));
	}
	return streams;
}

/*
 * The Exchange's own conditions may have a subquery that sends probes in turn.  One answer has too
 * few rows to fill a round of those, so it is shown the rows of the later answers too.
 */
static void
make_forecast(Prober *prober, ReadAhead *ahead)
{
	int position = 0;
	TupleTableSlot *row;
	ListCell *cell;

	for (int i = 0; i < prober->answered; i++)
	{
		foreach (cell, answer_streams(prober, &prober->probes[i]))
		{
			while (position < MAX_PROBES && (row = stream_next(lfirst(cell))) != NULL)
				position = read_ahead_add_forecast(ahead, row);
		}
		prober->probes[i].forecast_end = position;
	}
}

/*
 * A partition that cannot be reached must not fail a statement in which no row needs it.  Nor must
 * a probe's error, and a parallel operation allows no subtransaction in which to catch that.
 */
static bool
may_probe(const ExchangeState *exchange)
{
	NodeSet needed = exchange->zone != NULL ? exchange->zone->primaries : 0;

	return (needed & ~cut_nodes(exchange->source.cut)) == 0 && scope_partition() == NO_SCOPE &&
		   !pruner_uses_directory(exchange->pruner) && !IsInParallelMode();
}

/* Its first probe is for the current row, unless it has none. */
static void
start_round(Prober *prober)
{
	EState *estate = prober->exchange->base.ss.ps.state;
	int param = intVal(list_nth(prober->fields, PROBE_READ_AHEAD_PARAM));
	ReadAhead *ahead = (ReadAhead *) DatumGetPointer(param_of(prober, param)->value);
	ReadAhead *own_rows = prober->exchange->read_ahead;
	MemoryContext caller;

	if (prober->single_runs > 0)
	{
		prober->single_runs--;
		return;
	}

	/* The executor of an early value has the subquery, but perhaps not its outer rows. */
	if (ahead == NULL || !may_probe(prober->exchange))
		return;
	read_ahead_want(ahead, prober->size);
	if (read_ahead_peek(ahead, 0) == NULL)
		return;

	if (prober->context == NULL)
		prober->context =
			AllocSetContextCreate(estate->es_query_cxt, "probes", ALLOCSET_DEFAULT_SIZES);
	if (own_rows != NULL)
		read_ahead_clear_forecast(own_rows);
	MemoryContextReset(prober->context);
	caller = MemoryContextSwitchTo(prober->context);
	prober->settings_version = settings_version();
	prober->user = GetUserId();
	prober->statement_start = GetCurrentStatementStartTimestamp();
	choose_probes(prober, ahead);
	if (prober->count > 0)
		ask_nodes(prober);
	if (prober->count > 0 && own_rows != NULL)
		make_forecast(prober, own_rows);
	MemoryContextSwitchTo(caller);
}

static void
use_answer(Prober *prober, Probe *probe)
{
	ExchangeState *exchange = prober->exchange;

	prober->runs_answered++;
	prober->hits++;
	prober->used += !probe->used;
	probe->used = true;
	exchange->source.call.arguments = prober->source.call.arguments;
	exchange->streams = answer_streams(prober, probe);
	if (exchange->read_ahead != NULL)
		read_ahead_seek_forecast(exchange->read_ahead, probe->forecast_end);
}

int64
prober_runs_spared(const Prober *prober)
{
	return prober->runs_answered - prober->runs_answered / PROBES_PER_RUN;
}

/* A cursor's next fetch may follow a SET, be another user's, or be part of a later statement. */
static bool
answers_are_stale(Prober *prober)
{
	if (prober->settings_version != settings_version() || prober->user != GetUserId())
		return true;
	if (prober->statement_start == GetCurrentStatementStartTimestamp())
		return false;
	prober->statement_start = GetCurrentStatementStartTimestamp();
	return exchange_arguments_differ(prober->exchange, prober->source.call.arguments);
}

bool
prober_answer(Prober *prober)
{
	Probe current = probe_create(prober);
	int number;

	if (prober->count > 0 && answers_are_stale(prober))
		end_round(prober);

	/* The first probe without an answer would only stop another round. */
	number = probe_find(prober, &current);
	if (number < 0 || number > prober->answered)
	{
		end_round(prober);
		start_round(prober);
		number = 0;
	}
	if (prober->count == 0 || number == prober->answered)
		return false;
	use_answer(prober, &prober->probes[number]);
	return true;
}
