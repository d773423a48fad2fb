/*
 * executor_hooks.c
 *	  Connects our plan nodes and the write buffers to PostgreSQL's executor.
 */
#include "postgres.h"

#include "executor/executor_hooks.h"
#include "executor/fragment_server.h"
#include "executor/plan_nodes.h"
#include "executor/row_xid.h"
#include "executor/shuffle.h"

void
executor_init(void)
{
	RegisterCustomScanMethods(&partition_loop_methods);
	RegisterCustomScanMethods(&receive_methods);
	fragment_server_init();
	shuffle_init();
	row_xid_init();
}
