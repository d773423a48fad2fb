/*
 * workload.h
 *	  What the recorded statements would send, with the tables in their present layouts.
 */
#ifndef COLOCATE_WORKLOAD_H
#define COLOCATE_WORKLOAD_H

#include "cluster/advice/model_table.h"
#include "cluster/monitor/statements.h"

typedef struct ModelStatement
{
	const StatementStats *stats;
	const PlanProfile *profile;
	ModelTable *tables[PROFILE_INPUTS]; /* NULL for rows that only the coordinator has */

	double measured;  /* the bytes that its joins sent, over all calls */
	double estimated; /* what the model makes of one of those calls */
	bool was_routed;

	double cost; /* as of the last workload_adopt_trials() */
} ModelStatement;

typedef struct Workload
{
	int nodes;
	List *tables;
	List *statements;
} Workload;

/* Inputs with the same number are joined where they are, and any with those ON_EVERY_NODE. */
typedef struct Groups
{
	int of[PROFILE_INPUTS];
} Groups;

#define ON_EVERY_NODE (-1)

extern Workload *workload_load(void);

/* The bytes that the tables on trial spare, and those that they add. */
extern void workload_compare(const Workload *workload, double *spared, double *added);

/* Makes the layouts on trial the ones that others are compared with. */
extern void workload_adopt_trials(Workload *workload);

extern Groups statement_groups(const ModelStatement *statement);

/* Whether it reads a table that is on trial, or chained to one that is. */
extern bool statement_is_affected(const ModelStatement *statement);

/* Whether its conditions lead to single partitions. */
extern bool statement_is_routed(const ModelStatement *statement);

/* Whether rows are sent to join the two inputs. */
extern bool join_needs_exchange(const ModelStatement *statement, const Groups *groups, int a,
								int b);

/* The columns of one input that equal these of another, or NIL unless all have one. */
extern List *equal_columns(const PlanProfile *profile, int input, int other, List *other_columns);

/* Those of its columns that equal any of the other's. */
extern List *join_columns(const PlanProfile *profile, int input, int other);

extern bool columns_are_fixed(const PlanProfile *profile, int input, List *key);

#endif
