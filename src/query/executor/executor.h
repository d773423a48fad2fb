/*
 * executor.h
 *	  Exchange, and fragments on the nodes.
 *
 * A fragment is a part of a plan that runs where its rows are.  On the coordinator an Exchange
 * (exchange.c) stands in its place.  It chooses partitions and nodes (pruner.c, exchange_start.c),
 * and reads one stream of rows from each of those nodes (stream.c).  Another node is sent the plan
 * (plan_wire.c) and answers in batches (fragment_server.c).  Every node, the coordinator too, runs
 * the fragment in an executor of its own (fragment.c), where a partition loop (partition_loop.c)
 * points PostgreSQL's scans at one leaf after another (leaf_scan.c).
 *
 * plan_nodes.h describes the plan nodes that the planner leaves for us.
 */
#ifndef COLOCATE_EXECUTOR_H
#define COLOCATE_EXECUTOR_H

#include "nodes/execnodes.h"
#include "pgtime.h"

#include "query/executor/plan_nodes.h"
#include "storage/write/write.h"
#include "transaction/snapshot/snapshot.h"

/* --- dispatch.c: The node under a write that the coordinator runs itself. */

extern Traffic dispatch_traffic(const PlanState *node);

/* --- early_value.c: Evaluating an expression before it is known whether any row needs it. */

/* Whether an expression can raise an error for some values.  May err towards true. */
extern bool can_fail(Node *expression);

/* Leaves aside the parts that would fail for any row, unless CASE or COALESCE guards them. */
extern bool can_fail_for_some_rows(Node *expression);

/* --- exchange*.c: The state of an Exchange, which the statistics read. */

/* One run of a fragment on one node. */
typedef struct FragmentCall
{
	PlannedStmt *fragment;
	ParamListInfo arguments; /* params[0] points at the call; see fragment_call() */
	Bitmapset *partitions;
	CommandId command_id; /* to write with */
	Snapshot crosscheck;  /* if set, a row that it does not show must not be changed */
	uint32 sample_seed;	  /* for TABLESAMPLE */
	bool defers_errors;	  /* an error is returned after the rows before it */
	bool few_wanted;	  /* see EXCHANGE_FEW_WANTED */
	int instrument_options;
	struct TableKeyValue *hinted; /* run only if the one partition has rows with this value */
	struct ShuffleSpec *shuffle;  /* if set, the rows are kept for other nodes, not returned */
	List *inputs;				  /* ShuffleInputs */
	StringInfo probes;			  /* if set, it runs once for each of these; see probe_run.c */
} FragmentCall;

/* What a run did. */
typedef struct FragmentReport
{
	uint64 rows_written;
	int nnodes;				/* 0 unless instrumented */
	Instrumentation *nodes; /* by plan_node_id */
	struct ShuffleOutput *output;
	List *inputs; /* those of the call, with what was received */
} FragmentReport;

/* What all streams of an Exchange share. */
typedef struct StreamSource
{
	FragmentCall call; /* each stream adds its own partitions */
	int64 fragment_id;
	TupleDesc row_type;
	Cut *cut;
	SubTransactionId subtransaction; /* in which the statement began */
	int nest_level;					 /* of that subtransaction */
} StreamSource;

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
	int flags; /* EXCHANGE_* */
	int eflags;
	Oid user; /* who started the statement */
	int security_context;
	const Zone *zone;		   /* NULL if any one node can run the fragment */
	NodeSet with_copied_zones; /* the nodes that have all of EXCHANGE_COPIED_ZONES */
	struct Pruner *pruner;
	List *arguments;
	StreamSource source;
	List *shuffles;			   /* the ExchangeStates that really run those inside the fragment */
	struct ExchangeState *ran; /* itself, or for a shuffle in EXPLAIN the one that ran */

	int runs;
	PlanState *substitute;		  /* gives the rows in place of the nodes */
	struct Prober *prober;		  /* NULL unless it may send probes */
	struct ReadAhead *read_ahead; /* NULL unless its own subqueries may */

	/* The current run */
	MemoryContext run_context;
	bool running;
	bool cut_offered;
	List *streams;
	struct Merge *merge;
	List *unfinished; /* the streams that take turns, the current one first */
	int turn_rows;
	RunSettings settings;

	ExchangeTotals totals;
} ExchangeState;

/* Ends the current run, if there is one, and adds it to the totals. */
extern void exchange_stop(ExchangeState *exchange);

/* --- explain.c: What EXPLAIN shows of an Exchange. */

extern const char *distribution_name(OutputDistribution distribution);

/* --- leaf_scan.c: Pointing PostgreSQL's scan nodes, which were set up on a shell, at a leaf. */

/* The function that turns a leaf's TID into a global one. */
extern Oid global_tid_function(void);

/* --- plan_tree.c: Walking finished plans, for which PostgreSQL has no general function. */

/* Pointers to the places where a node keeps its inputs, so that they can be replaced. */
extern List *plan_inputs(Plan *plan);

extern bool plan_reads_all_input_first(const Plan *plan);

/* Whether a node reads all rows of an input that it has begun, given whether its own are read. */
extern bool input_is_read_to_end(const Plan *plan, const Plan *input, bool read_to_end);

/*
 * Replaces the expressions of one node: all of them, if it is of a kind that a
 * fragment can hold.
 */
extern void plan_mutate_expressions(Plan *plan, Node *(*mutator)(Node *, void *), void *context);

/* The range table index that a node scans, or 0. */
extern Index plan_scanned_relation(const Plan *plan);

/* --- pruner.c: From conditions on keys to the partitions that can hold matching rows. */

/*
 * A restriction says that one key of a table equals one of some alternatives.
 * An alternative is a list with an entry per key column: an expression, or a
 * list of one array expression for any of its elements.  It is all lists and
 * expressions so that PostgreSQL's tree walkers can process it.
 */
extern List *restriction_make(const DistTable *table, int key, List *alternatives);

/* --- row_xid.c
 * Telling whether the transaction id in a row is that of the session's transaction.
 */

/* session_xid(row_xid xid, ctid tid, table_id int, own xid, is_version bool) */
extern Oid session_xid_function(void);

/* stored_xmin(shown xid, ctid tid, table_id int) */
extern Oid stored_xmin_function(void);

/* --- shuffle.c: Rows that go from node to node without passing through the coordinator. */

/* With more nodes than this, connections between all pairs would outnumber the session's own. */
#define MAX_NODES_KEPT_CONNECTED 4

/* Deletes all files that this backend has written. */
extern void shuffle_delete_outputs(void);

#endif
