/*
 * job.h
 *	  The work that a call gives one node: some SQL, or a call of a function.
 */
#ifndef COLOCATE_JOB_H
#define COLOCATE_JOB_H

#include "lib/stringinfo.h"
#include "nodes/primnodes.h"

#include "base/util/node_set.h"
#include "base/util/utility_call.h"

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

#endif
