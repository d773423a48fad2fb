/*
 * init.c
 *	  Sets up DDL on shared objects and distributed tables.
 */
#include "postgres.h"

#include "ddl/build.h"
#include "ddl/changes.h"
#include "ddl/concurrent_index.h"
#include "ddl/directory_ddl.h"
#include "ddl/init.h"
#include "ddl/matview.h"
#include "ddl/member_names.h"
#include "ddl/publications.h"
#include "ddl/reference_tables.h"
#include "ddl/renew.h"
#include "ddl/replay.h"
#include "ddl/server_objects.h"
#include "ddl/table_changes.h"
#include "ddl/table_layout.h"
#include "ddl/utility.h"

void
ddl_init(void)
{
	changes_init();
	matview_init();
	reference_tables_init();
	build_init();
	replay_init();
	publications_init();
	renew_init();
	utility_init();
	member_names_init();
	server_objects_init();
	directory_ddl_init();
	table_changes_init();
	concurrent_index_init();
	table_layout_init();
}
