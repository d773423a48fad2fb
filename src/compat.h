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

#if PG_VERSION_NUM >= 170000
#define create_lasting_wait_set(size) CreateWaitEventSet(NULL, size)
#define client_input_is_buffered() (pq_buffer_remaining_data() > 0)
#define my_proc_number() MyProcNumber
#else
#define create_lasting_wait_set(size) CreateWaitEventSet(TopMemoryContext, size)
#define client_input_is_buffered() pq_buffer_has_data()
#define my_proc_number() (MyProc->pgprocno)
#endif

#if PG_VERSION_NUM >= 180000
#define CANCEL_KEY_LENGTH MyCancelKeyLength
#define send_cancel_key(out) pq_sendbytes(out, MyCancelKey, MyCancelKeyLength)
#else
#define CANCEL_KEY_LENGTH sizeof(int32)
#define send_cancel_key(out) pq_sendint32(out, MyCancelKey)
#endif

#if PG_VERSION_NUM >= 160000
#define all_settings(count) get_guc_variables(count)
#else
#define all_settings(count) (*(count) = GetNumConfigOptions(), get_guc_variables())
#endif

/* The virtual transaction of a LockInstanceData, which names even a prepared holder. */
#if PG_VERSION_NUM >= 170000
#define same_lock_holder(a, b) VirtualTransactionIdEquals((a)->vxid, (b)->vxid)
#else
#define same_lock_holder(a, b) ((a)->backend == (b)->backend && (a)->lxid == (b)->lxid)
#endif

/* Storage */

#if PG_VERSION_NUM >= 160000
#define range_from_bounds(type, lower, upper, empty)                                               \
	range_serialize(type, lower, upper, empty, NULL)
#else
#define range_from_bounds(type, lower, upper, empty) range_serialize(type, lower, upper, empty)
#endif

/* Planner and executor */

#endif
