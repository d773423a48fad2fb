/*
 * executor_hooks.c
 *	  Connects our plan nodes and the write buffers to PostgreSQL's executor.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "executor/executor_hooks.h"
#include "executor/fragment_server.h"
#include "executor/plan_nodes.h"
#include "storage/writes.h"

static ExecutorFinish_hook_type previous_finish;

/* AFTER triggers and writing CTEs both run inside ExecutorFinish. */
static void
finish_statement(QueryDesc *query)
{
	bool writes = query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE;

	if (writes)
		writes_flush();
	if (previous_finish != NULL)
		previous_finish(query);
	else
		standard_ExecutorFinish(query);
	if (writes)
		writes_flush();
}

void
executor_init(void)
{
	previous_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_statement;
	RegisterCustomScanMethods(&partition_loop_methods);
	fragment_server_init();
}
