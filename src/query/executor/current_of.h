/*
 * current_of.h
 *	  Refuses WHERE CURRENT OF for a cursor that cannot tell which row it is on.
 */
#ifndef COLOCATE_CURRENT_OF_H
#define COLOCATE_CURRENT_OF_H

#include "nodes/execnodes.h"

/* Takes the input of a write to a distributed table, before it runs. */
extern void current_of_check(PlanState *input);

#endif
