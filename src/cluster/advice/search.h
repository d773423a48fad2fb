/*
 * search.h
 *	  Finds the change of layout that would spare a workload most.
 */
#ifndef COLOCATE_SEARCH_H
#define COLOCATE_SEARCH_H

#include "cluster/advice/workload.h"

typedef struct Change
{
	ModelTable *table;
	ModelLayout from;
	ModelLayout to;
} Change;

/* Changes that pay only together, each after those that it relies on. */
typedef struct Step
{
	List *changes;
	double saved;
	double score; /* the same, less a little for all that makes it a poorer design */
} Step;

/* It has no changes if nothing pays.  "candidates" starts as NIL, and is kept between calls. */
extern Step best_step(Workload *workload, List **candidates);

extern void changes_try(List *changes);
extern void changes_undo(List *changes);

/* Whether the change's key would fill some partitions far more than others. */
extern bool change_is_uneven(const Change *change);

#endif
