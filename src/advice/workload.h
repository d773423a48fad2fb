/*
 * workload.h
 *	  What the recorded statements would move, with the tables in the places that they have now.
 */
#ifndef COLOCATE_WORKLOAD_H
#define COLOCATE_WORKLOAD_H

#include "advice/model_table.h"
#include "monitor/statements.h"

typedef struct ModelStatement
{
	const StatementStats *stats;
	const PlanProfile *profile;
	ModelTable *tables[PROFILE_INPUTS]; /* NULL for rows that only the coordinator has */

	double measured;  /* the bytes that its joins moved, over all calls */
	double estimated; /* what the model makes of one of those calls */
	bool was_routed;

	double cost; /* as of the last workload_settle() */
} ModelStatement;

typedef struct Workload
{
	int nodes;
	List *tables;
	List *statements;
} Workload;

/* Inputs with the same number are joined where they are.  AT_HAND ones are on every node. */
typedef struct Groups
{
	int of[PROFILE_INPUTS];
} Groups;

#define AT_HAND (-1)

extern Workload *workload_load(void);

/* The bytes that the tables on trial spare, and those that they add. */
extern void workload_compare(const Workload *workload, double *spared, double *added);

/* Makes the places on trial the ones that others are compared with. */
extern void workload_settle(Workload *workload);

extern double statement_cost(const Workload *workload, const ModelStatement *statement);
extern Groups statement_groups(const ModelStatement *statement);

/* Whether it reads a table that is on trial, or chained to one that is. */
extern bool statement_is_affected(const ModelStatement *statement);

/* Whether its conditions lead to single partitions. */
extern bool statement_is_routed(const ModelStatement *statement);

/* Whether rows move to join the two inputs. */
extern bool inputs_are_apart(const ModelStatement *statement, const Groups *groups, int a, int b);

/* The columns of one input that equal these of another, or NIL unless all have one. */
extern List *equal_columns(const PlanProfile *profile, int input, int other, List *other_columns);

/* Those of its columns that equal any of the other's. */
extern List *join_columns(const PlanProfile *profile, int input, int other);

extern bool columns_are_fixed(const PlanProfile *profile, int input, List *key);

#endif
