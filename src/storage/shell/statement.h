/*
 * statement.h
 *	  Ties buffered writes to the statement, subtransaction and user that made them.
 */
#ifndef COLOCATE_STATEMENT_H
#define COLOCATE_STATEMENT_H

#include "executor/executor.h"

#include "base/util/utility_call.h"

/* Whether a running command's RETURNING asks for ctid, xmin or the like. */
extern bool command_returns_system_columns(CommandId cid);

/* For a write that the planner has sent to the nodes, where its executor queues no trigger. */
extern void command_set_on_nodes(CommandId cid);
extern bool command_runs_on_nodes(CommandId cid);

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
