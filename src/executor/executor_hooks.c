/*
 * executor_hooks.c
 *	  Connects our plan nodes and the write buffers to PostgreSQL's executor.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "executor/executor_hooks.h"
#include "executor/explain_mapping.h"
#include "executor/fragment_server.h"
#include "executor/plan_nodes.h"
#include "executor/referential_actions.h"
#include "executor/row_xid.h"
#include "executor/shuffle.h"
#include "storage/writes.h"

static ExecutorFinish_hook_type previous_finish;

/* A statement's own errors come before its AFTER triggers, which run in ExecutorFinish. */
static void
finish_statement(QueryDesc *query)
{
	if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
	{
		writes_flush();
		referential_actions_intercept(query->estate);
	}
	if (previous_finish != NULL)
		previous_finish(query);
	else
		standard_ExecutorFinish(query);
}

void
executor_init(void)
{
	previous_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_statement;
	RegisterCustomScanMethods(&partition_loop_methods);
	RegisterCustomScanMethods(&receive_methods);
	fragment_server_init();
	shuffle_init();
	row_xid_init();
	explain_mapping_init();
}
