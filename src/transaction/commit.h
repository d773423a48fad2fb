/*
 * commit.h
 *	  What the commit protocol needs to know of a transaction's own writes on this node.
 */
#ifndef COLOCATE_COMMIT_H
#define COLOCATE_COMMIT_H

#include "catalog/node_set.h"

/* Whether it has written anything here but leaves.  May err towards true. */
extern bool (*wrote_sole_copy_hook)(void);

/* Called with the other nodes that are about to commit.  What it posts to them is awaited first. */
extern void (*remote_commit_hook)(NodeSet nodes);

typedef enum CommitOutcome
{
	COMMIT_DONE, /* it is final, and visible on every node that serves */
	COMMIT_UNDONE,
	COMMIT_UNCONFIRMED /* it has committed here, but the client is told that nobody knows */
} CommitOutcome;

/*
 * Called last when any transaction ends, while its links can still take control requests.  The
 * outcome holds for the other nodes only if the transaction had an id here.  Must raise no error.
 */
extern void (*transaction_end_hook)(CommitOutcome outcome);

extern void commit_init(void);

/* Says that it changes nothing but members, replicas and targets. */
extern void commit_declare_placement(void);

/* And that it gives a fenced node a new term. */
extern void commit_declare_return(int node);

/* Says that this backend will tell listeners of the commit. */
extern void commit_declare_notifications(void);

#endif
