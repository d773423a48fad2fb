/*
 * internal.h
 *	  What the files of compute/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_COMPUTE_INTERNAL_H
#define COLOCATE_COMPUTE_INTERNAL_H

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "nodes/primnodes.h"

#include "base/catalog/catalog.h"
#include "base/util/node_set.h"
#include "base/util/utility_call.h"
#include "cluster/compute/compute.h"
#include "network/link/link.h"

/* --- job.c: The work that a call gives one node: some SQL, or a call of a function. */

typedef struct Job
{
	/* One of these.  The expression has no arguments of its own. */
	const char *sql;
	FuncExpr *call;

	List *arguments; /* Consts */
	List *columns;	 /* the types of the result; with none, rows are thrown away */

	/* If there are any, it runs once for each, and sees only that partition of the zone. */
	List *partitions;
	int zone;

	/* The other nodes run at the same time, and so cannot serve it or be asked if they are up. */
	bool alongside;
	NodeSet reachable;
	List *pending_tables; /* see Confinement */
} Job;

/* Takes one value for each of the job's columns. */
typedef void (*RowSink)(const Job *job, const Datum *values, const bool *nulls, void *arg);

extern void job_write(StringInfo out, const Job *job);
extern Job *job_read(StringInfo in);

/* Whether it must see what the calling statement sees, as a STABLE function does. */
extern bool job_shares_snapshot(const Job *job);

/* Runs it, and then "finish" unless that is NULL.  The settings that it changes are restored. */
extern void job_run(const Job *job, RowSink sink, void *arg, void (*finish)(void));

/* Whether this backend is inside job_run(). */
extern bool job_is_running(void);

/* For hooks.c. */
extern void job_utility(UtilityCall *call);

/* --- call.c: Gives jobs to nodes, and gathers their rows. */

/* The primary of a partition, or a backup if that cannot be reached. */
extern int node_for_partition(const Zone *zone, int partition);

extern void call_node(int node, const Job *job, RowSink sink, void *arg);

/* "jobs" has one for each of the nodes, by its id. */
extern void call_nodes(NodeSet nodes, Job *jobs, bool in_turn, RowSink sink, void *arg);

/* Makes a set-returning function return what is given to result_add(), and sets the columns. */
extern void *result_begin(FunctionCallInfo fcinfo, Job *job);
extern void result_add(const Job *job, const Datum *values, const bool *nulls, void *arg);

/* --- job_server.c: A link backend's side of a job. */

extern void job_server_init(void);

/* --- partition_of.c: From a table and key values, as users give them, to a partition. */

/* Locks it, and raises an error unless it is distributed. */
extern const DistTable *dist_table_lock(Oid relid);

extern Const *typed_constant(Oid type, Datum value, bool isnull);
extern Const *argument_constant(FunctionCallInfo fcinfo, int argument);

/* A value as a column of the colocation key would store it, which may round or pad it. */
extern Expr *as_key_column(Node *value, const DistTable *table, int column);
extern void check_key_width(const DistTable *table, int count);

/* Takes one Const for each column of the colocation key. */
extern int partition_of(const DistTable *table, List *constants);

/* --- relay.c: The session's side of a job that runs on another node. */

/* Acts on the job's report until it is done. */
extern void relay(int node, Request *request, const Job *job, RowSink sink, void *arg);

/* --- report.c
 * What a node that runs a job has to tell the session's backend, in order.
 *
 * A report is a series of items, each a header and a body.  Items wait on the
 * node until it needs an answer, has many of them, or is done.  Those of a
 * subtransaction that aborts meanwhile are never sent.
 */

typedef enum ItemKind
{
	ITEM_ROW,
	ITEM_POST,
	ITEM_RELOCATED_ROWS,
	ITEM_SETTINGS,

	/* The subtransactions that were open when some item was sent. */
	ITEM_BEGIN,
	ITEM_RELEASE,
	ITEM_ROLLBACK,

	/* One of these ends each message.  The first three are answered with request_resume(). */
	ITEM_REQUEST,
	ITEM_REACHABLE,
	ITEM_PAUSE,
	ITEM_MORE, /* the job is done, and REQUEST_JOB_FETCH brings more items */
	ITEM_DONE
} ItemKind;

typedef struct ItemHeader
{
	int32 kind;
	int32 length;
} ItemHeader;

/* A report that is held goes to a file when it is full, and is taken only after the job. */
extern void report_open(bool held);

/* The body may be NULL. */
extern void report_add(ItemKind kind, StringInfo body);
extern bool report_is_full(void);

/* Moves the waiting items to a message, and ends that with one more. */
extern void report_take(StringInfo out, ItemKind last, StringInfo body);

/* After the job: the same with ITEM_MORE, or with ITEM_DONE, which closes the report. */
extern void report_take_rest(StringInfo out);

/* Follow the job's subtransactions.  The report ends with the level that opened it. */
extern void report_begin_level(void);
extern void report_end_level(int nest_level, bool commit);

extern void report_check_fetched(void);
extern void report_reset(void);

/* --- routed_call.c: Turns each call of a routed function into a job. */

/* For hooks.c. */
extern bool function_is_routed(Oid function);
extern void routed_call_divert(FmgrInfo *function);

/* --- session_settings.c
 * What a job needs of the session beyond a request's settings, and what it changes there.
 */

/*
 * Both write what has been set since a NewGUCNestLevel().  The first is for the
 * time of one request of the job, and holds until the reader's own nest level
 * ends.  The second is for the job's end, and lasts as the job has meant it to.
 */
extern void changed_settings_lend(StringInfo out, int nest_level);
extern void changed_settings_return(StringInfo out, int nest_level);
extern void changed_settings_read(StringInfo in);

/* A request makes its user the session's.  These put back session_user and SET ROLE. */
extern void session_roles_write(StringInfo out);
extern void session_roles_read(StringInfo in);

/* --- route.c */

typedef struct Route
{
	Oid function;
	int table;
	int narguments;
	int16 arguments[INDEX_MAX_KEYS]; /* positions, from 1 */
} Route;

/* Returns false if the function has none.  "route" may be NULL. */
extern bool route_find(Oid function, Route *route);

#endif
