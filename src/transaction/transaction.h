/*
 * transaction.h
 *	  Sets up links, and transactions across them.
 */
#ifndef COLOCATE_TRANSACTION_H
#define COLOCATE_TRANSACTION_H

/*
 * Must precede whatever sends requests from a transaction callback: those are
 * called last to first, and nothing may be sent once the commit has begun.
 */
extern void transaction_init(void);

/* Its parts. */
extern void commit_init(void);
extern void participant_init(void);
extern void standing_init(void);
extern void epoch_init(void);
extern void cut_init(void);
extern void node_snapshot_init(void);
extern void gate_init(void);
extern void recovery_init(void);
extern void deadlock_init(void);
extern void worker_init(void);

#endif
