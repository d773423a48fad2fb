/*
 * monitor.h
 *	  Views of activity, lock waits and sizes, and what statements move.
 *
 * Each view asks every node for its part (views.c).  Other folders use only the record of
 * statements: stat_exchanges.c counts what each one has sent, under its text without the values
 * (statement_text.c), and keeps a profile of its plan (plan_profile.c, equalities.c).
 */
#ifndef COLOCATE_MONITOR_H
#define COLOCATE_MONITOR_H

#include "datatype/timestamp.h"

#include "query/executor/plan_nodes.h"
#include "storage/write/write.h"

/* --- plan_profile.c
 * What is kept of a plan: its Exchanges, the tables that it reads, and how it joins them.
 *
 * A profile has a fixed size and no OIDs, so it can stand in shared memory and
 * be read on any node.  What does not fit is left out.
 */

#define PROFILE_EXCHANGES 32
#define PROFILE_INPUTS 32
#define PROFILE_COLUMNS 96

/* For a table's id. */
#define NO_TABLE 0

typedef uint32 InputSet;

#define INPUT_SET(input) ((InputSet) 1 << (input))

typedef struct ProfiledExchange
{
	int plan_node_id;
	OutputDistribution distribution;
	bool below_join;   /* or in or around a subquery: its rows move before they are matched */
	InputSet inputs;   /* those beneath it */
	int written_table; /* if it takes rows to their partitions */
} ProfiledExchange;

/* One scan. */
typedef struct ProfiledInput
{
	int table;			/* NO_TABLE for rows that only the coordinator has */
	int exchange;		/* the nearest above it, or -1 */
	InputSet joined;	/* the inputs that it is joined to, however indirectly, and itself */
	InputSet kept_with; /* its side of the first outer or semi-join that keeps its rows, if any */
	float4 rows;		/* as estimated, for one run of the statement */
	float4 bytes;
} ProfiledInput;

/* The plan requires the columns of one class to be equal. */
typedef struct ProfiledColumn
{
	AttrNumber attnum;
	uint8 input;
	uint8 class_number;
	bool fixed; /* and equal to a value that is known before any row is read */
} ProfiledColumn;

typedef struct PlanProfile
{
	int written_table;
	int nexchanges;
	int ninputs;
	int ncolumns;
	ProfiledExchange exchanges[PROFILE_EXCHANGES];
	ProfiledInput inputs[PROFILE_INPUTS];
	ProfiledColumn columns[PROFILE_COLUMNS];
} PlanProfile;

/* --- stat_exchanges.c: What each statement's Exchanges have moved, kept in shared memory. */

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

/* Those of all nodes.  Warns of any node that does not answer. */
extern List *statements_gather(void);

/* Of all that this server has coordinated since it started.  No reset or eviction lowers them. */
extern ExchangeCounts statements_totals(void);

#endif
