/*
 * internal.h
 *	  What the files of executor/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_EXECUTOR_INTERNAL_H
#define COLOCATE_EXECUTOR_INTERNAL_H

#include "commands/explain.h"
#include "executor/executor.h"
#include "lib/stringinfo.h"
#include "storage/fileset.h"

#include "base/util/utility_call.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "query/executor/executor.h"
#include "storage/directory/directory.h"
#include "storage/write/write.h"

/* --- What our executor nodes have in common. */

/* Defines a node's CustomScanMethods from its state's type and its CustomExecMethods. */
#define DEFINE_CUSTOM_SCAN(variable, name, State, ...)                                             \
	static Node *create_state(CustomScan *plan)                                                    \
	{                                                                                              \
		static const CustomExecMethods methods = {.CustomName = (name), __VA_ARGS__};              \
		CustomScanState *state = palloc0(sizeof(State));                                           \
                                                                                                   \
		NodeSetTag(state, T_CustomScanState);                                                      \
		state->methods = &methods;                                                                 \
		return (Node *) state;                                                                     \
	}                                                                                              \
	const CustomScanMethods variable = {.CustomName = (name), .CreateCustomScanState = create_state}

/* Makes a virtual slot show the leading columns of another, for as long as that holds its row. */
static inline TupleTableSlot *
slot_borrow(TupleTableSlot *slot, TupleTableSlot *source)
{
	int count = slot->tts_tupleDescriptor->natts;

	ExecClearTuple(slot);
	slot_getsomeattrs(source, count);
	for (int i = 0; i < count; i++)
	{
		slot->tts_values[i] = source->tts_values[i];
		slot->tts_isnull[i] = source->tts_isnull[i];
	}
	return ExecStoreVirtualTuple(slot);
}

/* Applies a node's qual and target list to a row of its input; NULL if it does not pass. */
static inline TupleTableSlot *
filter_and_project(CustomScanState *node, TupleTableSlot *row)
{
	PlanState *state = &node->ss.ps;
	ExprContext *context = state->ps_ExprContext;

	ResetExprContext(context);
	context->ecxt_scantuple = slot_borrow(node->ss.ss_ScanTupleSlot, row);
	if (!ExecQual(state->qual, context))
	{
		InstrCountFiltered1(state, 1);
		return NULL;
	}
	return state->ps_ProjInfo != NULL ? ExecProject(state->ps_ProjInfo) : context->ecxt_scantuple;
}

/* An input whose parameters changed rescans itself when it is next read. */
static inline void
input_rescan(PlanState *input)
{
	if (input != NULL && input->chgParam == NULL)
		ExecReScan(input);
}

/* --- current_of.c: Refuses WHERE CURRENT OF for a cursor that cannot tell which row it is on. */

/* Takes the input of a write to a distributed table, before it runs. */
extern void current_of_check(PlanState *input);

/* --- deferred_error.c: Work whose error counts only if its result comes to be needed. */

/*
 * Runs work that changes nothing, and returns its error if that may be ignored when nobody
 * needs the result.  Others, such as a cancel, are raised.
 */
extern ErrorData *run_deferring_error(bool (*work)(void *), void *arg);

/* --- early_value.c: Evaluating an expression before it is known whether any row needs it. */

typedef struct EarlyValue
{
	Datum value;
	bool isnull;
	ErrorData *error; /* in place of a value; to be raised only if the value is needed */
} EarlyValue;

/*
 * One result for each of a node's ExprStates, in the current memory context.  The
 * expressions must not refer to a row.
 */
extern EarlyValue *evaluate_early(List *expressions, PlanState *node);

/* --- exchange_start.c: Which partitions, on which nodes, under which cut. */

extern NodeSet exchange_nodes_with_copied_zones(const ExchangeState *exchange);
extern void exchange_start(ExchangeState *exchange);
extern bool exchange_runs_in_turn(const ExchangeState *exchange);

/* Does all that precedes the requests to some partitions, under a cut on all nodes. */
extern void exchange_create_streams(ExchangeState *exchange, const Bitmapset *partitions);

/* What a run would reach now, or at most if that depends on values yet to come. */
extern Bitmapset *exchange_expected_partitions(ExchangeState *exchange);

/* --- exchange_stop.c: Ending a run, and the totals. */

/* Counts the runs of another state of the same plan as this one's. */
extern void exchange_add_totals(ExchangeState *exchange, const ExchangeState *other);

/* --- explain.c: What EXPLAIN shows of an Exchange, and beneath it. */

/* Gives the Exchange the fragment as its input, to be shown and never run. */
extern void exchange_prepare_explain(ExchangeState *exchange);

extern void exchange_explain(CustomScanState *node, List *ancestors, struct ExplainState *es);

extern void explain_reach(OutputDistribution distribution, int partitions, int nodes,
						  struct ExplainState *es);
extern void explain_traffic(Traffic traffic, struct ExplainState *es);

extern void explain_mapping_utility(UtilityCall *call);

/* --- fragment.c: Running a fragment on this node's leaves, for its own session or a link's. */

extern ParamListInfo fragment_arguments_create(int count);

/* An argument that could not be evaluated has an error in the form of error_write(), or NULL. */
extern void fragment_argument_fail(ParamListInfo arguments, int index, StringInfo error);
extern StringInfo fragment_argument_error(ParamListInfo arguments, int index);

extern bool fragment_writes(const PlannedStmt *fragment);

/* Returns NULL if the hint was wrong. */
extern QueryDesc *fragment_start(const FragmentCall *call, Snapshot snapshot);

/* For the plan nodes of a running fragment. */
static inline FragmentCall *
fragment_call(EState *estate)
{
	return (FragmentCall *) DatumGetPointer(estate->es_param_list_info->params[0].value);
}

/* NULL after the last row. */
extern TupleTableSlot *fragment_next(QueryDesc *run);

/* For a shuffle, fragment_next() has returned nothing, and this runs the plan into a file. */
extern FragmentReport fragment_end(QueryDesc *run);

/* --- fragment_server.c: A link backend's side of an Exchange. */

extern void fragment_server_init(void);

/* For the runs that the coordinator has left open.  A subtransaction's pass to its parent. */
extern void fragment_runs_close(void);
extern void fragment_runs_end_level(int nest_level, bool commit);
extern void fragment_runs_reset(void);

/* --- fragment_wire.c
 * The messages by which a fragment is run on another node.
 *
 * REQUEST_FRAGMENT_START	handle, fragment id, whether the plan follows, the
 *							plan, subtransactions to outlive, the call, the
 *							cut to cross-check with if there is one, the cut
 * REQUEST_FRAGMENT_FETCH	handle
 * REQUEST_FRAGMENT_CLOSE	handle
 *
 * Each is answered with a BatchHeader and the rows.  A report follows them in
 * the last batch, and changes for the backups if the fragment writes.
 */

/* A node keeps this many plans per link, each in the slot that its id gives. */
#define PLAN_SLOTS 256

/* The first batch is small so that the first rows come soon, and a LIMIT wastes little. */
#define FIRST_BATCH_BYTES (16 * 1024)
#define first_batch_bytes(call) ((call)->few_wanted ? 256 : FIRST_BATCH_BYTES)
#define MAX_BATCH_BYTES (256 * 1024)

typedef enum BatchStatus
{
	BATCH_MORE,
	BATCH_LAST,
	BATCH_UNKNOWN_PLAN,
	BATCH_WRONG_HINT,
	BATCH_FAILED /* an error follows the rows, and the transaction can go on */
} BatchStatus;

typedef struct BatchHeader
{
	BatchStatus status;
	int nrows;
	int rows_end; /* offset in the reply */
} BatchHeader;

/* Appends rows until the batch has about so many bytes, and counts them.  False at the end. */
extern bool batch_fill(StringInfo batch, int bytes, QueryDesc *run, RowCodec *codec, int *nrows);

/* All of a call but its fragment. */
extern void call_write(StringInfo out, const FragmentCall *call);
extern void call_read(StringInfo in, FragmentCall *call);

extern void report_write(StringInfo out, const FragmentReport *report);
extern FragmentReport report_read(StringInfo in);

/* --- leaf_scan.c: Pointing PostgreSQL's scan nodes, which were set up on a shell, at a leaf. */

/* The scans of tables in a tree, apart from those that a partition loop in it looks after. */
extern List *leaf_scans_find(PlanState *tree);

/* The caller rescans the tree afterwards. */
extern void leaf_scans_point(List *scans, int partition);

/* Called once the tree has been ended. */
extern void leaf_scans_close(List *scans);

/* --- lock_ahead.c: Locks rows a batch at a time, ahead of ModifyTable or LockRows. */

typedef struct LockAhead LockAhead;

/* Takes a Dispatch whose input has been initialized, and its WriteLocksFields. */
extern LockAhead *lock_ahead_of_write(PlanState *node, List *fields);

/* Called as any statement begins, except for a fragment. */
extern void lock_ahead_note_statement(void);

/* The input's next row, or NULL. */
extern TupleTableSlot *lock_ahead_next(LockAhead *ahead);

/* --- merge.c: One sorted stream of rows from several. */

typedef struct Merge Merge;

/* The next row of an input, valid until that input is read again; NULL at its end. */
typedef TupleTableSlot *(*MergeRead)(void *inputs, int input);

extern Merge *merge_create(const Sort *order, int count, MergeRead read, void *inputs);
extern TupleTableSlot *merge_next(Merge *merge);

/* --- plan_tree.c: Walking finished plans. */

/* Whether EvalPlanQual is running, and supplies the rows of a scan in this tree. */
extern bool plan_is_rechecked(Plan *plan, EState *estate);

/* --- plan_wire.c: A plan in a form that means the same on every node. */

extern void plan_write(StringInfo out, const PlannedStmt *plan);
extern PlannedStmt *plan_read(StringInfo in);

/* --- probe.c: Asking the nodes about many outer rows in one request. */

#define MAX_PROBES 4096

/* In an ExchangeState's flags, while its parameters have the values of a later outer row. */
#define EXCHANGE_GUESSING 0x10000

typedef struct Prober Prober;

/* NULL if the parameters' types rule probes out. */
extern Prober *prober_create(ExchangeState *exchange, List *fields);
extern void prober_rescan(Prober *prober);

/* How many single runs' worth of work the probes have saved so far. */
extern int64 prober_runs_spared(const Prober *prober);

/* Gives the Exchange the streams of its current run, or returns false if it must start them. */
extern bool prober_answer(Prober *prober);

/* --- probe_run.c: A node's side of probes. */

typedef struct ProbeHeader
{
	int nrows;
	int rows_end; /* offset in the reply */
} ProbeHeader;

/* Answers the probes of a call with one batch, which is the last. */
extern void probes_run(const FragmentCall *call, Snapshot snapshot, StringInfo reply);

/* --- pruner.c: From conditions on keys to the partitions that can hold matching rows. */

typedef struct Pruner Pruner;

/* A value of one of a table's keys. */
typedef struct TableKeyValue
{
	const DistTable *table;
	const Key *key;
	KeyValue value;
} TableKeyValue;

extern Pruner *pruner_create(List *restrictions, PlanState *parent);

extern bool pruner_uses_directory(const Pruner *pruner);

/*
 * The partitions that all restrictions allow.  Directories are read as of the cut,
 * or the latest.  A value that raises an error rules nothing out: the error is
 * left to the first row that is compared with it.
 */
extern Bitmapset *pruner_select(Pruner *pruner, const Zone *zone, Cut *cut);

/* The value of a pruner that has just one, or NULL if that raises an error. */
extern TableKeyValue *pruner_only_value(Pruner *pruner);

/* --- read_ahead.c: Keeps the next outer rows at hand, for an inner Exchange's probes. */

typedef struct ReadAhead ReadAhead;

/* The next row, whose leading columns are those of the node's scan slot. */
typedef TupleTableSlot *(*ReadAheadSource)(PlanState *node);

extern ReadAhead *read_ahead_create(ScanState *node, List *fields, ReadAheadSource source);
extern TupleTableSlot *read_ahead_next(ReadAhead *ahead);
extern void read_ahead_restart(ReadAhead *ahead);

/* Asks for so many rows at a time, once those at hand have been passed on. */
extern void read_ahead_want(ReadAhead *ahead, int rows);

/*
 * A forecast is rows that the source is likely to give after later rescans, for peeking only.
 * Adding one copies it to the current memory context, and returns the position after it.
 */
extern void read_ahead_clear_forecast(ReadAhead *ahead);
extern int read_ahead_add_forecast(ReadAhead *ahead, TupleTableSlot *row);
extern void read_ahead_seek_forecast(ReadAhead *ahead, int position);

/* A row after the current one, the next at distance 0; NULL if it is not at hand. */
extern TupleTableSlot *read_ahead_peek(ReadAhead *ahead, int distance);

/* Takes the most rows that an ExecutorRun() is to return, or 0 for all. */
extern void read_ahead_note_run(EState *estate, uint64 count);

/* Whether the statement's rows are fetched in parts, so that later ones may never be wanted. */
extern bool statement_may_pause(const EState *estate);

/* --- row_xid.c: Telling whether the transaction id in a row is the session's. */

extern void row_xid_init(void);

/* --- shuffle.c: Rows that go from node to node without passing through the coordinator. */

/* How a fragment's rows are divided among partitions. */
typedef struct ShuffleSpec
{
	int zone;	   /* NO_ZONE for a broadcast, which has one partition that all nodes read */
	List *columns; /* IntList: the columns to hash */
} ShuffleSpec;

/* A node's file. */
typedef struct ShuffleOutput
{
	int node;
	FileSet files;
} ShuffleOutput;

/* All files of one shuffle, for the fragment that reads them. */
typedef struct ShuffleInput
{
	int plan_node_id;
	List *outputs;
	uint64 rows_received; /* from other nodes, filled in by the run */
	uint64 bytes_received;
} ShuffleInput;

typedef struct ShuffleWriter ShuffleWriter;

extern void shuffle_init(void);

extern ShuffleWriter *shuffle_writer_create(const ShuffleSpec *spec, TupleDesc row_type);
extern void shuffle_write(ShuffleWriter *writer, TupleTableSlot *row);

/* The file stays until it is dropped or the transaction ends. */
extern ShuffleOutput *shuffle_writer_finish(ShuffleWriter *writer);
extern void shuffle_drop(const ShuffleOutput *output);

/* --- stale_settings.c: Refuses to go on with a cursor whose rows a SET should have changed. */

extern void exchange_note_settings(ExchangeState *exchange);
extern void exchange_check_settings(ExchangeState *exchange);

/* Whether a function among its arguments now gives another value than the one that was sent. */
extern bool exchange_arguments_differ(ExchangeState *exchange, ParamListInfo sent);

/* --- stream.c: The rows of one node's run of a fragment, whether that node is this one or not. */

typedef struct Stream
{
	const StreamSource *source;
	MemoryContext context;
	int node;
	Bitmapset *partitions;
	StringInfo probes; /* if set, its one batch has the answers to these */
	bool requested;	   /* stream_request() has been called */
	bool started;	   /* and stream_await_start() */
	bool wrong_hint;
	bool open; /* the run has started and not ended */

	QueryDesc *local_run;

	int64 handle;
	StringInfo cut_name; /* kept for a resend: cut_write() works once on an offered cut */
	Request *pending;
	StringInfo batch;
	int rows_left; /* in the batch */
	int error_at;  /* where an error follows them, or 0 */
	RowCodec *codec;
	TupleTableSlot *slot;

	/* Complete once the stream is closed. */
	FragmentReport report;
	uint64 rows_received;
	uint64 bytes_received;
} Stream;

extern Stream *stream_create(const StreamSource *source, int node, Bitmapset *partitions);

/* A stream of the next rows in the batch of one that has ended. */
extern Stream *stream_of_rows(const Stream *ended, int nrows);

/* Asks for the first rows, without waiting.  The request leaves with the next flush. */
extern void stream_request(Stream *stream);

/* Waits until the run has started, or has found the hint wrong. */
extern void stream_await_start(Stream *stream);

/* For this node's stream, makes a first batch as the others do, unless its errors must wait. */
extern void stream_read_ahead(Stream *stream);

/* Starts the run if need be.  NULL after the last row. */
extern TupleTableSlot *stream_next(Stream *stream);

extern void stream_close(Stream *stream);

/* Before that, so that several nodes close at the same time. */
extern void stream_begin_close(Stream *stream);

#endif
