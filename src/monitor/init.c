/*
 * init.c
 *	  Sets up the views of what the cluster is doing.
 */
#include "postgres.h"

#include "monitor/init.h"
#include "monitor/leaf_sizes.h"
#include "monitor/size_functions.h"
#include "monitor/statements.h"

void
monitor_init(void)
{
	statements_init();
	stat_activity_init();
	signals_init();
	lock_waits_view_init();
	partition_sizes_init();
	leaf_sizes_init();
	size_functions_init();
}
