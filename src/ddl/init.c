/*
 * init.c
 *	  Sets up DDL on shared objects and distributed tables.
 */
#include "postgres.h"

#include "ddl/build.h"
#include "ddl/concurrent_index.h"
#include "ddl/directory_ddl.h"
#include "ddl/init.h"
#include "ddl/matview.h"
#include "ddl/renew.h"
#include "ddl/replay.h"
#include "ddl/server_objects.h"
#include "ddl/table_layout.h"

void
ddl_init(void)
{
	matview_init();
	build_init();
	replay_init();
	renew_init();
	server_objects_init();
	directory_ddl_init();
	concurrent_index_init();
	table_layout_init();
}
