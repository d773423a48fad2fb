/*
 * leaf_phases.h
 *	  The steps by which an index comes or goes without blocking writers.
 */
#ifndef COLOCATE_LEAF_PHASES_H
#define COLOCATE_LEAF_PHASES_H

/* Each takes a transaction of its own. */
typedef enum IndexPhase
{
	PHASE_AWAIT_WRITERS,
	PHASE_BUILD,
	PHASE_VALIDATE,
	PHASE_AWAIT_SNAPSHOTS,
	PHASE_PUBLISH,

	PHASE_WITHDRAW,
	PHASE_AWAIT_USERS,
	PHASE_RETIRE,
	PHASE_DROP
} IndexPhase;

/* Runs a phase for a shell's index and its clones on this node. */
extern void index_phase_run(IndexPhase phase, Oid shell, Oid index);

#endif
