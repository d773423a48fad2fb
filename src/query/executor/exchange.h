/*
 * exchange.h
 *	  The state of an Exchange, shared by the files that start, run and explain it.
 */
#ifndef COLOCATE_EXCHANGE_H
#define COLOCATE_EXCHANGE_H

#include "pgtime.h"

#include "query/executor/merge.h"
#include "query/executor/plan_nodes.h"
#include "query/executor/stream.h"
#include "storage/write/traffic.h"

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

#endif
