/*
 * partition_pause.h
 *	  Holds back a partition's writers on all nodes, so that its placement can change.
 */
#ifndef COLOCATE_PARTITION_PAUSE_H
#define COLOCATE_PARTITION_PAUSE_H

extern void partition_pause_init(void);

/*
 * Waits for the partition's writers on all nodes, and holds back new ones until
 * the transaction ends.  Then "go_on", unless it is NULL, has the last word.
 * Returns false, having let go again, if that is no or if the wait is too long.
 * The patience grows with "attempt", but no writer is held back for long.
 */
extern bool partition_pause(int zone, int partition, int attempt, bool (*go_on)(void *), void *arg);

/* Lets the writers go on before the transaction ends. */
extern void partition_resume(int zone, int partition);

#endif
