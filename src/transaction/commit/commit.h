/*
 * commit.h
 *	  Ends the session's transaction and savepoints on every node that it used.
 */
#ifndef COLOCATE_COMMIT_H
#define COLOCATE_COMMIT_H

#include "base/util/node_set.h"

typedef enum CommitOutcome
{
	COMMIT_DONE, /* it is final, and visible on every node that serves */
	COMMIT_UNDONE,
	COMMIT_UNCONFIRMED /* it has committed here, but the client is told that nobody knows */
} CommitOutcome;

/* Says that it changes nothing but members, replicas and targets. */
extern void commit_declare_placement(void);

/* And that it gives a fenced node a new term. */
extern void commit_declare_return(int node);

/* Says that this backend will tell listeners of the commit. */
extern void commit_declare_notifications(void);

/* The steps of a commit, which xact.c puts in order. */
extern void commit_check_lease(void);
extern void commit_force_flush(void);

/* Prepares the other nodes, or commits on the only one that wrote. */
extern void commit_prepare_nodes(void);

/* For PREPARE TRANSACTION, which cannot span nodes. */
extern void commit_check_prepare(void);

/* After the local commit.  These raise no error. */
extern void commit_advance_progress(void);
extern CommitOutcome commit_finish_nodes(void);

/* Before and after a subtransaction commits.  The first raises the errors of its posts. */
extern void commit_finish_level(int nest_level);
extern void commit_release_level(int nest_level);

/* Level 1 is the whole transaction. */
extern void commit_roll_back_nodes(int nest_level);
extern void commit_reset(void);

#endif
