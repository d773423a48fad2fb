/*
 * executor.h
 *	  Exchange, and fragments on the nodes.
 */
#ifndef COLOCATE_EXECUTOR_H
#define COLOCATE_EXECUTOR_H

#include "commands/explain.h"
#include "executor/execdesc.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "nodes/bitmapset.h"
#include "nodes/execnodes.h"
#include "nodes/plannodes.h"
#include "pgtime.h"
#include "storage/fd.h"
#include "storage/fileset.h"

#include "network/codec/codec.h"
#include "network/link/link.h"
#include "query/executor/plan_nodes.h"
#include "storage/directory/directory.h"
#include "storage/write/write.h"

/* --- chunk_file.c: Encoded rows in a temporary file, to be read back a partition at a time. */

#define NO_CHUNK (-1)

/* Each chunk points at the one before it in its partition. */
typedef struct ChunkFile
{
	File file;
	int64 size;
	int npartitions;
	int64 *last; /* by partition */
} ChunkFile;

typedef struct ChunkHeader
{
	int64 previous;
	int32 length;
	int32 nrows;
} ChunkHeader;

extern ChunkFile *chunk_file_create(File file, int npartitions);
extern void chunk_append(ChunkFile *chunks, int partition, const char *data, int length, int nrows);

/* Appends the chunk's data. */
extern ChunkHeader chunk_read(const ChunkFile *chunks, int64 position, StringInfo data);

/* Ends the file with its index and closes it, for any backend to open. */
extern void chunk_file_seal(ChunkFile *chunks);
extern ChunkFile *chunk_file_open(File file, int npartitions);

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

/* Whether an expression can raise an error for some values.  May err towards true. */
extern bool can_fail(Node *expression);

/* Leaves aside the parts that would fail for any row, unless CASE or COALESCE guards them. */
extern bool can_fail_for_some_rows(Node *expression);

/*
 * Runs work that changes nothing, and returns its error if that may be ignored when nobody
 * needs the result.  Others, such as a cancel, are raised.
 */
extern ErrorData *work_ahead(bool (*work)(void *), void *arg);

/* --- merge.c: One sorted stream of rows from several. */

typedef struct Merge Merge;

/* The next row of an input, valid until that input is read again; NULL at its end. */
typedef TupleTableSlot *(*MergeRead)(void *inputs, int input);

extern Merge *merge_create(const Sort *order, int count, MergeRead read, void *inputs);
extern TupleTableSlot *merge_next(Merge *merge);

/* --- pruner.c: From conditions on keys to the partitions that can hold matching rows. */

/*
 * A restriction says that one key of a table equals one of some alternatives.
 * An alternative is a list with an entry per key column: an expression, or a
 * list of one array expression for any of its elements.  It is all lists and
 * expressions so that PostgreSQL's tree walkers can process it.
 */
extern List *restriction_make(const DistTable *table, int key, List *alternatives);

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

/* --- shuffle.c
 * Rows that go from node to node without passing through the coordinator.
 *
 * The nodes that have the rows run their fragment to its end, and each writes
 * a file with the rows sorted into the partitions that they are meant for.
 * The nodes that need them then fetch their partitions from each file, over
 * connections that carry only data.  So a transaction still has one backend on
 * each node, no node waits for one that waits for it, and a reader sets the pace.
 */

/* With more nodes than this, connections between all pairs would outnumber the session's own. */
#define MAX_NODES_KEPT_CONNECTED 4

/* How a fragment's rows are sorted. */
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

extern int shuffle_partition_count(int zone);

/* ChunkFiles that together hold some partitions of all outputs.  The caller closes them. */
extern List *shuffle_fetch(ShuffleInput *input, int npartitions, const Bitmapset *partitions);

/* Deletes all files that this backend has written. */
extern void shuffle_delete_outputs(void);

/* --- fragment.c: Running a fragment on this node's leaves, for its own session or a link's. */

typedef struct FragmentCall
{
	PlannedStmt *fragment;
	ParamListInfo arguments; /* the first is left for the call itself */
	Bitmapset *partitions;
	CommandId command_id; /* to write with */
	Snapshot crosscheck;  /* if set, a row that it does not show must not be changed */
	uint32 sample_seed;	  /* for TABLESAMPLE */
	bool defers_errors;	  /* an error is returned after the rows before it */
	int instrument_options;
	TableKeyValue *hinted; /* run only if the one partition has rows with this value */
	ShuffleSpec *shuffle;  /* if set, the rows are kept for other nodes and none is returned */
	List *inputs;		   /* ShuffleInputs */
} FragmentCall;

extern ParamListInfo fragment_arguments_create(int count);

/* An argument that could not be evaluated has an error in the form of error_write(), or NULL. */
extern void fragment_argument_fail(ParamListInfo arguments, int place, StringInfo error);
extern StringInfo fragment_argument_error(ParamListInfo arguments, int place);

extern bool fragment_writes(const PlannedStmt *fragment);

/* Returns NULL if the hint was wrong. */
extern QueryDesc *fragment_start(const FragmentCall *call, Snapshot snapshot);

/* For the nodes of a running fragment. */
extern FragmentCall *fragment_call(EState *estate);

/* NULL after the last row. */
extern TupleTableSlot *fragment_next(QueryDesc *run);

/* What a run did. */
typedef struct FragmentReport
{
	uint64 rows_written;
	int nnodes;				/* 0 unless instrumented */
	Instrumentation *nodes; /* by plan_node_id */
	ShuffleOutput *output;
	List *inputs; /* those of the call, with what was received */
} FragmentReport;

/* A shuffle does its work here. */
extern FragmentReport fragment_end(QueryDesc *run);

/* --- stream.c: The rows of one node's run of a fragment, whether that node is this one or not. */

/* What all streams of an Exchange share. */
typedef struct StreamSource
{
	FragmentCall call; /* but for the partitions */
	int64 fragment_id;
	TupleDesc row_type;
	Cut *cut;
	SubTransactionId subtransaction; /* in which the statement began */
	int nest_level;					 /* of that */
} StreamSource;

typedef struct Stream
{
	const StreamSource *source;
	MemoryContext context;
	int node;
	Bitmapset *partitions;
	bool requested;
	bool started;
	bool wrong_hint;
	bool open; /* the run has started and not ended */

	QueryDesc *local_run;

	int64 handle;
	StringInfo cut_name; /* kept, as an offered cut can be named only once */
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

/* Asks for the first rows, without waiting.  The request leaves with the next flush. */
extern void stream_request(Stream *stream);

/* Waits until the run has started, or has found the hint wrong. */
extern void stream_await_start(Stream *stream);

/* For this node's stream, makes a first batch as the others do, unless its errors must wait. */
extern void stream_read_ahead(Stream *stream);

/* Starts the run if need be.  NULL after the last row. */
extern TupleTableSlot *stream_next(Stream *stream);

extern void stream_close(Stream *stream);

/* --- exchange.c: The state of an Exchange, shared by the files that start, run and explain it. */

/* Totals over all runs. */
typedef struct ExchangeTotals
{
	Bitmapset *partitions;
	NodeSet nodes;
	Traffic traffic;
	FragmentReport slowest; /* of each run, the slowest node's; only for EXPLAIN ANALYZE */
} ExchangeTotals;

/* The settings under which a run's rows have been computed. */
typedef struct RunSettings
{
	uint64 portal_position; /* when they were last found unchanged */
	uint64 version;
	const pg_tz *time_zone;
	int date_style;
	int date_order;
	int interval_style;
} RunSettings;

typedef struct ExchangeState
{
	CustomScanState base;
	int flags;
	int eflags;
	Oid user; /* who started the statement */
	int security_context;
	const Zone *zone;	 /* NULL if any one node can run the fragment */
	NodeSet with_copies; /* the nodes that have all of the zones that it reads whole */
	Pruner *pruner;
	List *arguments;
	StreamSource source;
	List *shuffles;				 /* the ExchangeStates that really run those inside the fragment */
	struct ExchangeState *shown; /* for one that EXPLAIN shows, the one that ran */

	int runs;
	PlanState *substitute; /* gives the rows in place of the nodes */

	/* The current run */
	MemoryContext run_context;
	bool running;
	bool cut_offered;
	List *streams;
	Merge *merge;
	List *unfinished; /* the streams that take turns, the current one first */
	int turn_rows;
	RunSettings settings;

	ExchangeTotals totals;
} ExchangeState;

/* exchange_start.c */
extern void exchange_take_cut(ExchangeState *exchange);
extern NodeSet exchange_nodes_with_copies(const ExchangeState *exchange);
extern void exchange_start(ExchangeState *exchange);
extern bool exchange_runs_in_turn(const ExchangeState *exchange);

/* What a run would reach now, or at most if that depends on values yet to come. */
extern Bitmapset *exchange_expected_partitions(ExchangeState *exchange);

/* exchange.c */
extern void exchange_stop(ExchangeState *exchange);

/* Counts the runs of another state of the same plan as this one's. */
extern void exchange_add_totals(ExchangeState *exchange, const ExchangeState *other);

/* stale_settings.c */
extern void exchange_note_settings(ExchangeState *exchange);
extern void exchange_check_settings(ExchangeState *exchange);

/* dispatch.c */
extern Traffic dispatch_traffic(const PlanState *node);

/* --- explain_exchange.c: What EXPLAIN shows of an Exchange, and beneath it. */

/* Gives the Exchange the fragment as its input, to be shown and never run. */
extern void exchange_prepare_explain(ExchangeState *exchange);

/* If so, its totals are shown.  To predict its reach could raise an error that the run did not. */
#define exchange_was_executed(exchange)                                                            \
	(((exchange)->base.ss.ps.state->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)

extern void exchange_explain(CustomScanState *node, List *ancestors, struct ExplainState *es);

extern const char *distribution_name(OutputDistribution distribution);

extern void explain_reach(OutputDistribution distribution, int partitions, int nodes,
						  struct ExplainState *es);
extern void explain_traffic(Traffic traffic, struct ExplainState *es);

/* --- leaf_scan.c: Pointing PostgreSQL's scan nodes, which were set up on a shell, at a leaf. */

/* The scans of tables in a tree, apart from those that a partition loop in it looks after. */
extern List *leaf_scans_find(PlanState *tree);

/* The caller rescans the tree afterwards. */
extern void leaf_scans_point(List *scans, int partition);

/* Called once the tree has been ended. */
extern void leaf_scans_close(List *scans);

/* The function that turns a leaf's TID into a global one. */
extern Oid global_tid_function(void);

/* --- plan_tree.c: Walking finished plans, for which PostgreSQL has no general function. */

/* Pointers to the places where a node keeps its inputs, so that they can be replaced. */
extern List *plan_inputs(Plan *plan);

extern bool plan_reads_all_input_first(const Plan *plan);

/*
 * Replaces the expressions of one node: all of them, if it is of a kind that a
 * fragment can hold.
 */
extern void plan_mutate_expressions(Plan *plan, Node *(*mutator)(Node *, void *), void *context);

/* The range table index that a node scans, or 0. */
extern Index plan_scanned_relation(const Plan *plan);

/* Whether EvalPlanQual is running, and supplies the rows of a scan in this tree. */
extern bool plan_is_rechecked(Plan *plan, EState *estate);

/* --- row_xid.c
 * Telling whether the transaction id in a row is that of the session's transaction.
 */

/* session_xid(row_xid xid, ctid tid, table_id int, own xid, is_version bool) */
extern Oid session_xid_function(void);

/* stored_xmin(shown xid, ctid tid, table_id int) */
extern Oid stored_xmin_function(void);

extern void row_xid_init(void);

#endif
