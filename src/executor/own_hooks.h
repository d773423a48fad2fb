/*
 * own_hooks.h
 *	  Runs a fragment through our executor hooks, and past those of other extensions.
 *
 * Theirs expect a statement, with a text, a whole range table and a call of
 * ExecutorRun().  They see the statement of which the fragment is a part.
 */
#ifndef COLOCATE_OWN_HOOKS_H
#define COLOCATE_OWN_HOOKS_H

#include "executor/execdesc.h"

/* At load time: before the first of our hooks is installed, and after the last. */
extern void own_hooks_begin(void);
extern void own_hooks_end(void);

/* In place of ExecutorStart() and its like. */
extern void own_executor_start(QueryDesc *query, int flags);
extern void own_executor_finish(QueryDesc *query);
extern void own_executor_end(QueryDesc *query);

#endif
