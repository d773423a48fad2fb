/*
 * internal.h
 *	  The steps of deadlock/ that the files directly in src/ call.
 */
#ifndef COLOCATE_DEADLOCK_INTERNAL_H
#define COLOCATE_DEADLOCK_INTERNAL_H

#include "transaction/deadlock/deadlock.h"

extern void deadlock_init(void);

/* For hooks.c. */
extern void deadlock_explain(ErrorData *error);

#endif
