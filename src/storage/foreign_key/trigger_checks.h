/*
 * trigger_checks.h
 *	  Proves ahead of their triggers that written rows satisfy their foreign keys.
 */
#ifndef COLOCATE_TRIGGER_CHECKS_H
#define COLOCATE_TRIGGER_CHECKS_H

#include "executor/tuptable.h"

/*
 * Takes the numbers of writes and the slots of their new rows, which must stay
 * until the wait.  The requests leave with the next flush.  The foreign keys in
 * "deferred" are left out, so that nothing is locked for them yet.
 */
extern List *trigger_checks_request(List *numbers, List *rows, List *deferred);

/* Marks the writes that pass all of those checks as proven. */
extern void trigger_checks_wait(List *checks, List *numbers, List *deferred);

#endif
