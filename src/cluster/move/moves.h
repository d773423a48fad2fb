/*
 * moves.h
 *	  Brings the replicas to their targets, one step in each transaction.
 */
#ifndef COLOCATE_MOVES_H
#define COLOCATE_MOVES_H

#include "base/catalog/catalog_cache.h"

typedef enum StepResult
{
	STEP_DONE, /* there is nothing to do, or nothing that can be done */
	STEP_TAKEN,
	STEP_WAITING /* for a lock, or for older transactions to end */
} StepResult;

/* colocate.move_rate, in kB a second; zero for no limit. */
extern int move_rate;

extern void moves_init(void);

/* Takes the DDL lock, unless it is taken or a failover comes first. */
extern bool moves_begin(void);

/* The others come after that. */
extern StepResult moves_step(int rate);

/* Sets a partition's target, and makes the first replica that it lacks. */
extern StepResult moves_retarget(const Zone *zone, int partition, Target target, int rate);

#endif
