/*
 * traits.h
 *	  What one part of a statement can do to the others, and what its subqueries do.
 */
#ifndef COLOCATE_TRAITS_H
#define COLOCATE_TRAITS_H

#include "nodes/pathnodes.h"

typedef struct StatementTraits
{
	List *types;			/* those of its values that PostgreSQL does not come with */
	List *unsortable_types; /* it sorts or groups these by operators that cannot be shipped */
	bool hides_queries;		/* it reaches a STABLE function that may run some, without naming it */
	bool runs_volatile_user_code; /* or set_config() */
	bool calls_random;
	bool may_seed;				   /* it may call setseed() where the planner does not see that */
	bool may_change_settings;	   /* between two of its rows */
	bool changes_builtin_settings; /* even PostgreSQL's own, such as TimeZone */
} StatementTraits;

/* Whether a function is written in a language that is made for that. */
extern bool may_run_queries(Oid function);

/* Whether running a subquery writes, locks, or has any other effect that could be noticed. */
extern bool subplan_has_effects(int plan_id);

/* Whether the statement itself may change what one node of an expression gives for a row. */
extern bool may_change_within_statement(Node *node);
extern bool subplan_may_change_within_statement(int plan_id);

#endif
