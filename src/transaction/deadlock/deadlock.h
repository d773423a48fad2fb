/*
 * deadlock.h
 *	  Finds cycles of lock waits that span nodes, and breaks them.
 */
#ifndef COLOCATE_DEADLOCK_H
#define COLOCATE_DEADLOCK_H

extern void deadlock_init(void);

/* For hooks.c. */
extern void deadlock_explain(ErrorData *error);

#endif
