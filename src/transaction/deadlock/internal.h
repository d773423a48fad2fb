/*
 * internal.h
 *	  What the files of deadlock/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_DEADLOCK_INTERNAL_H
#define COLOCATE_DEADLOCK_INTERNAL_H

#include "transaction/deadlock/deadlock.h"

/* --- deadlock.c: Finds cycles of lock waits that span nodes, and breaks them. */

extern void deadlock_init(void);

/* For hooks.c. */
extern void deadlock_explain(ErrorData *error);

#endif
