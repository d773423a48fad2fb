/*
 * rollback.h
 *	  Stops and undoes work on other nodes.
 */
#ifndef COLOCATE_ROLLBACK_H
#define COLOCATE_ROLLBACK_H

/*
 * Rolls back this transaction level and those inside it, on every link that
 * has it open.  Raises no error and waits for a bounded time: afterwards each
 * of those links is idle or closed.
 */
extern void links_roll_back(int level);

/*
 * Before a commit: frees the links that have only read of work that nobody waits for any more,
 * and of its errors, so that they can take other requests.
 */
extern void links_stop_reads(void);

#endif
