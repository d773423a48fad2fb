/*
 * statements.h
 *	  What each statement's Exchanges have moved, kept in shared memory.
 */
#ifndef COLOCATE_STATEMENTS_H
#define COLOCATE_STATEMENTS_H

#include "datatype/timestamp.h"
#include "executor/execdesc.h"

#include "cluster/monitor/plan_profile.h"
#include "storage/write/traffic.h"

#define STATEMENT_TEXT_SIZE 1024

typedef struct ExchangeCounts
{
	uint64 runs;
	Traffic traffic;
} ExchangeCounts;

/* One statement with one plan, as run by one role through one node. */
typedef struct StatementStats
{
	uint64 id; /* a hash of its whole text, without the values */
	NameData role;
	char text[STATEMENT_TEXT_SIZE];
	PlanProfile profile;

	TimestampTz last_call;
	uint64 calls;
	uint64 rows_written;
	ExchangeCounts exchanges[PROFILE_EXCHANGES];
} StatementStats;

extern void statements_init(void);

/* Those of all nodes.  Warns of any node that does not answer. */
extern List *statements_gather(void);

extern void statements_reset(void);

/* Of all that this server has coordinated since it started.  No reset or eviction lowers them. */
extern ExchangeCounts statements_totals(void);

/* For hooks.c. */
extern void statements_before_end(QueryDesc *query);

#endif
