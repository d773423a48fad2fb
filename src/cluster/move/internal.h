/*
 * internal.h
 *	  Moving replicas between nodes.  No other folder calls this one.
 *
 * moves.c chooses and takes the steps of a move, and its head says why they are safe: begin there.
 * rebalance.c has the SQL functions that ask for steps.  partition_copy.c copies a partition from
 * leaf_copy_out.c on the primary to leaf_copy_in.c on the receiver, and partition_pause.c holds
 * back the writers.
 */
#ifndef COLOCATE_MOVE_INTERNAL_H
#define COLOCATE_MOVE_INTERNAL_H

#include "base/catalog/catalog.h"

extern void copy_in_init(void);
extern void copy_out_init(void);
extern void moves_init(void);
extern void partition_copy_init(void);
extern void partition_pause_init(void);
extern void rebalance_init(void);

/* --- leaf_copy_out.c, leaf_copy_in.c
 * The two ends of a partition's copy, which is made while the partition is written.
 *
 * A copy goes in *rounds*, all in one transaction.  Each brings the receiver from
 * one snapshot of the primary to the next.  The first sends every row, and later
 * ones what differs in the blocks that were written meanwhile.  Rows are named by
 * their TIDs on the primary, so a table needs no key.
 */

/* The first byte of a REQUEST_COPY_OUT. */
typedef enum CopyOutAction
{
	COPY_OUT_BEGIN,	 /* with zone, partition and receiver, and then the reply to COPY_IN_BEGIN */
	COPY_OUT_NEXT,	 /* with a size; gives a batch, beginning a round if need be */
	COPY_OUT_FREEZE, /* waits for the leaves' writers, and gives the next round's blocks */
	COPY_OUT_THAW,
	COPY_OUT_END
} CopyOutAction;

/* The first byte of a REQUEST_COPY_IN.  A batch is a whole request. */
typedef enum CopyInAction
{
	COPY_IN_BEGIN, /* with zone and partition; gives a Digest for each table */
	COPY_IN_BATCH,
	COPY_IN_END
} CopyInAction;

/* A batch is a series of these, and a CopyTrailer. */
typedef enum CopyItem
{
	COPY_TABLE,	 /* its place among the zone's tables, and whether it starts afresh */
	COPY_BLOCK,	 /* its number */
	COPY_DELETE, /* an offset in that block */
	COPY_INSERT	 /* an offset, and a row */
} CopyItem;

typedef struct CopyTrailer
{
	int64 blocks; /* that the round has read so far */
	bool bulk;	  /* it has rows of a table that is sent whole */
	bool round_is_over;
} CopyTrailer;

extern void copy_out_reset(void);
extern void copy_in_reset(void);

/* --- moves.c: Brings the replicas to their targets, one step in each transaction. */

typedef enum StepResult
{
	STEP_DONE, /* there is nothing to do, or nothing that can be done */
	STEP_TAKEN,
	STEP_WAITING /* for a lock, or for older transactions to end */
} StepResult;

/* colocate.move_rate, in kB a second; zero for no limit. */
extern int move_rate;

/* Takes the DDL lock, unless it is taken or a failover comes first. */
extern bool moves_begin(void);

/* Takes one step.  This and the next come after moves_begin(), in the same transaction. */
extern StepResult moves_step(int rate);

/* Sets a partition's target, and makes the first replica that it lacks. */
extern StepResult moves_retarget(const Zone *zone, int partition, Target target, int rate);

/* --- partition_copy.c: Makes a replica of a partition that is being written. */

/*
 * Gives a node the rows of all the zone's tables, at no more than that many kB a
 * second unless it is zero.  Then the partition's writers are held back until the
 * transaction ends, so the caller lists the replica and commits at once.
 */
extern void partition_copy(const Zone *zone, int partition, int receiver, int rate);

/* --- partition_pause.c
 * Holds back a partition's writers on all nodes, so that its placement can change.
 */

/*
 * Waits for the partition's writers on all nodes, and holds back new ones until
 * the transaction ends.  Then calls "go_on", unless that is NULL.  Returns false,
 * having released all that either has locked, if "go_on" does or if a wait is too long.
 * The timeout grows with "attempt", but no writer is held back for long.
 */
extern bool partition_pause(int zone, int partition, int attempt, bool (*go_on)(void *), void *arg);

/* Lets the writers go on before the transaction ends. */
extern void partition_resume(int zone, int partition);

#endif
