/*
 * internal.h
 *	  What the files of batch/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_BATCH_INTERNAL_H
#define COLOCATE_BATCH_INTERNAL_H

#include "executor/executor.h"

#include "base/util/utility_call.h"
#include "storage/batch/batch.h"

/* --- unique_swaps.c */

/* Raises a unique violation if the noted updates have one in every order, and forgets them. */
extern void unique_swaps_check(void);

/* --- writes.c */

/* Forgets all that is known of rows and their locks. */
extern void writes_forget_rows(void);

/* Finishes the writes that a subtransaction has buffered, while it can still fail. */
extern void statement_finish_level(int nest_level);
extern void statement_reset(void);

/* For hooks.c. */
extern void statement_utility(UtilityCall *call);
extern void statement_before_start(QueryDesc *query);
extern void statement_after_start(QueryDesc *query);
extern void statement_finish(QueryDesc *query, ExecutorFinish_hook_type next);
extern bool function_may_begin_subtransaction(Oid function);
extern void statement_before_function(void);

#endif
