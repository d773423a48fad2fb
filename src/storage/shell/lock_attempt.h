/*
 * lock_attempt.h
 *	  Taking locks on several nodes, all of them soon or none.
 */
#ifndef COLOCATE_LOCK_ATTEMPT_H
#define COLOCATE_LOCK_ATTEMPT_H

/* For the patience: the session's lock_timeout applies, and it or a deadlock raises its error. */
#define NO_HURRY (-1)

/*
 * Runs a function in a subtransaction, which is rolled back if the function
 * returns false or waits for a lock longer than that.  Returns whether it was kept.
 */
extern bool lock_attempt(bool (*take_locks)(void *), void *arg, int patience_ms);

#endif
