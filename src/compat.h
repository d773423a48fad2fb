/*
 * compat.h
 *	  The differences between PostgreSQL 15, 16, 17 and 18.
 */
#ifndef COLOCATE_COMPAT_H
#define COLOCATE_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "colocate needs PostgreSQL 15, 16, 17 or 18"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Catalogs and DDL */

#if PG_VERSION_NUM >= 160000
#define function_aclcheck(function, role, mode)                                                    \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#define CHECK_PERMISSIONS_PARAMETERS List *range_table, List *permissions
#define CHECK_PERMISSIONS_ARGUMENTS range_table, permissions
#define namespace_item_permissions(item) ((item)->p_perminfo)
#define check_parsed_permissions(parse)                                                            \
	ExecCheckPermissions((parse)->p_rtable, (parse)->p_rteperminfos, true)
#define copy_default_count(copy) RelationGetNumberOfAttributes((copy)->rel)
#else
#define function_aclcheck(function, role, mode) pg_proc_aclcheck(function, role, mode)
#define CHECK_PERMISSIONS_PARAMETERS List *range_table
#define CHECK_PERMISSIONS_ARGUMENTS range_table
#define namespace_item_permissions(item) ((item)->p_rte)
#define check_parsed_permissions(parse) ExecCheckRTPerms((parse)->p_rtable, true)
#define copy_default_count(copy) ((copy)->num_defaults)
#endif

/* Parser */

/* Processes, connections and transactions */

/* Storage */

#if PG_VERSION_NUM >= 160000
#define range_from_bounds(type, lower, upper, empty)                                               \
	range_serialize(type, lower, upper, empty, NULL)
#else
#define range_from_bounds(type, lower, upper, empty) range_serialize(type, lower, upper, empty)
#endif

/* Planner and executor */

#endif
