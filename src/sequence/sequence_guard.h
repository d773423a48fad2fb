/*
 * sequence_guard.h
 *	  Refuses stored calls of nextval() and its relatives that cannot be redirected.
 */
#ifndef COLOCATE_SEQUENCE_GUARD_H
#define COLOCATE_SEQUENCE_GUARD_H

extern void sequence_guard_init(void);

/* Checks all of the database's constraints and triggers, before the cluster grows. */
extern void sequence_guard_check_all(void);

#endif
