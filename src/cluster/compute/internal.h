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
#include "base/util/utility_call.h"
#include "cluster/compute/compute.h"

/* --- job.c: The work that a call gives one node: some SQL, or a call of a function. */

typedef struct Job
{
	/* One of these two is set.  The call's arguments are in "arguments", not in the FuncExpr. */
	const char *sql;
	FuncExpr *call;

	List *arguments; /* Consts */
	List *columns;	 /* the types of the result; with none, rows are thrown away */

	/* If there are any, it runs once for each, and sees only that partition of the zone. */
	List *partitions;
	int zone;

	/*
	 * Whether other nodes run jobs at the same time.  Their backends are busy then, and can neither
	 * serve this one nor say that they are up, so the session finds out beforehand who is.
	 */
	bool concurrent;
	NodeSet reachable;
	List *pending_tables; /* see Confinement */
} Job;

/* Takes one value for each of the job's columns. */
typedef void (*RowSink)(const Job *job, const Datum *values, const bool *nulls, void *arg);

extern void job_write(StringInfo out, const Job *job);
extern Job *job_read(StringInfo in);

/* Whether it must see what the calling statement sees, as a STABLE function does. */
extern bool job_shares_snapshot(const Job *job);

/* Runs it, and then "finish", unless that is NULL, under the same limits. */
extern void job_run(const Job *job, RowSink sink, void *arg, void (*finish)(void));

/* Whether this backend is inside job_run(). */
extern bool job_is_running(void);

/* For hooks.c. */
extern void job_utility(UtilityCall *call);

/* --- call.c: The session's side of a job. */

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
	ITEM_POST, /* a request whose reply the job does not wait for */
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

/* With "spills", a full report goes to a file, and nothing is taken until the job has ended. */
extern void report_open(bool spills);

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

/* Refuses to commit while items wait, since changes for backups may be among them. */
extern void report_check_fetched(void);
extern void report_reset(void);

/* --- route.c: Functions whose calls run where their key lives. */

/* For hooks.c. */
extern bool function_is_routed(Oid function);
extern void routed_call_divert(FmgrInfo *function);

/* --- session_settings.c
 * What a job needs of the session beyond a request's settings, and what it changes there.
 */

/*
 * The first two write the settings that the job has changed since a NewGUCNestLevel().  The first
 * goes with one request, and its values hold until the reader's own nest level ends.  The second
 * goes with the job's end, and its values last as long as the job's SET or SET LOCAL would.
 */
extern void changed_settings_lend(StringInfo out, int nest_level);
extern void changed_settings_return(StringInfo out, int nest_level);
extern void changed_settings_read(StringInfo in);

/*
 * A link backend takes a request's current user as its session user.  These give a job the real
 * session's session_user and role instead.
 */
extern void session_roles_write(StringInfo out);
extern void session_roles_read(StringInfo in);

#endif
