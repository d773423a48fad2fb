/*
 * search.h
 *	  Finds the change of placement that would spare a workload most.
 */
#ifndef COLOCATE_SEARCH_H
#define COLOCATE_SEARCH_H

#include "advice/workload.h"

typedef struct Change
{
	ModelTable *table;
	Place from;
	Place to;
} Change;

/* Changes that pay only together, each after those that it relies on. */
typedef struct Step
{
	List *changes;
	double saved;
	double merit; /* the same, less a little for all that makes it a poorer design */
} Step;

/* It has no changes if nothing is worth doing.  "leaders" is NIL at first, and for the next call.
 */
extern Step best_step(Workload *workload, List **leaders);

extern void changes_try(List *changes);
extern void changes_undo(List *changes);

/* Whether the change's key would fill some partitions far more than others. */
extern bool change_is_uneven(const Change *change);

#endif
