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
#define CHECK_PERMISSIONS_LIST permissions
#define RelationUse RTEPermissionInfo
#define names_relation(use) true
#define namespace_item_permissions(item) ((item)->p_perminfo)
#define check_parsed_permissions(parse)                                                            \
	ExecCheckPermissions((parse)->p_rtable, (parse)->p_rteperminfos, true)
#define copy_default_count(copy) RelationGetNumberOfAttributes((copy)->rel)
#else
#define function_aclcheck(function, role, mode) pg_proc_aclcheck(function, role, mode)
#define CHECK_PERMISSIONS_PARAMETERS List *range_table
#define CHECK_PERMISSIONS_ARGUMENTS range_table
#define CHECK_PERMISSIONS_LIST range_table
#define RelationUse RangeTblEntry
#define names_relation(use) ((use)->rtekind == RTE_RELATION)
#define namespace_item_permissions(item) ((item)->p_rte)
#define check_parsed_permissions(parse) ExecCheckRTPerms((parse)->p_rtable, true)
#define copy_default_count(copy) ((copy)->num_defaults)
#endif

#if PG_VERSION_NUM >= 160000
#define database_aclcheck(database, role, mode)                                                    \
	object_aclcheck(DatabaseRelationId, database, role, mode)
#define schema_aclcheck(schema, role, mode) object_aclcheck(NamespaceRelationId, schema, role, mode)
#define tablespace_aclcheck(space, role, mode)                                                     \
	object_aclcheck(TableSpaceRelationId, space, role, mode)
#define build_scram_secret(salt, length, iterations, password, problem)                            \
	scram_build_secret(PG_SHA256, SCRAM_SHA_256_KEY_LEN, (void *) (salt), length, iterations,      \
					   password, problem)
#define counted_relation(counters) ((counters)->id)
#define owns_database(database, role) object_ownercheck(DatabaseRelationId, database, role)
#define owns_function(function, role) object_ownercheck(ProcedureRelationId, function, role)
#define owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define owns_schema(schema, role) object_ownercheck(NamespaceRelationId, schema, role)
#define define_internal_index(table, stmt)                                                         \
	DefineIndex(table, stmt, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false, false,   \
				true)
#define truncate_relations(rels, relids, logged)                                                   \
	ExecuteTruncateGuts(rels, relids, logged, DROP_RESTRICT, false, false)
#else
#define database_aclcheck(database, role, mode) pg_database_aclcheck(database, role, mode)
#define schema_aclcheck(schema, role, mode) pg_namespace_aclcheck(schema, role, mode)
#define tablespace_aclcheck(space, role, mode) pg_tablespace_aclcheck(space, role, mode)
#define build_scram_secret scram_build_secret
#define counted_relation(counters) ((counters)->t_id)
#define owns_database(database, role) pg_database_ownercheck(database, role)
#define owns_function(function, role) pg_proc_ownercheck(function, role)
#define owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define owns_schema(schema, role) pg_namespace_ownercheck(schema, role)
#define define_internal_index(table, stmt)                                                         \
	DefineIndex(table, stmt, InvalidOid, InvalidOid, InvalidOid, false, false, false, false, true)
#define truncate_relations(rels, relids, logged)                                                   \
	ExecuteTruncateGuts(rels, relids, logged, DROP_RESTRICT, false)
#endif

/* Before 17, the options of operator classes are part of the IndexInfo. */
#if PG_VERSION_NUM >= 170000
#define create_index(table, name, info, columns, method, tablespace, collations, classes,          \
					 class_options, order, options, flags, constraint_flags)                       \
	index_create(table, name, InvalidOid, InvalidOid, InvalidOid, InvalidOid, info, columns,       \
				 method, tablespace, collations, classes, class_options, order, NULL, options,     \
				 flags, constraint_flags, false, true, NULL)
#define lock_is_held(tag, mode) LockHeldByMe(tag, mode, false)
#define is_set_expression(type) ((type) == AT_SetExpression)
#define rebuild_index(index, params)                                                               \
	reindex_index(NULL, index, false, RELPERSISTENCE_PERMANENT, params)
#else
#define create_index(table, name, info, columns, method, tablespace, collations, classes,          \
					 class_options, order, options, flags, constraint_flags)                       \
	((info)->ii_OpclassOptions = (class_options),                                                  \
	 index_create(table, name, InvalidOid, InvalidOid, InvalidOid, InvalidOid, info, columns,      \
				  method, tablespace, collations, classes, order, options, flags,                  \
				  constraint_flags, false, true, NULL))
#define lock_is_held(tag, mode) LockHeldByMe(tag, mode)
#define is_set_expression(type) false
#define rebuild_index(index, params) reindex_index(index, false, RELPERSISTENCE_PERMANENT, params)
#endif

#if PG_VERSION_NUM >= 180000
#define index_overlap_flags(info)                                                                  \
	((info)->ii_WithoutOverlaps ? INDEX_CONSTR_CREATE_WITHOUT_OVERLAPS : 0)
#define cluster_table(relid, index, params)                                                        \
	cluster_rel(table_open(relid, AccessExclusiveLock), index, params)
#define set_constraint_enforced(constraint) ((constraint)->is_enforced = true)
#define with_virtual_columns(expression, rel) expand_generated_columns_in_expr(expression, rel, 1)
#else
#define set_constraint_enforced(constraint) ((void) 0)
#define with_virtual_columns(expression, rel) (expression)
#define index_overlap_flags(info) 0
#define cluster_table(relid, index, params) cluster_rel(relid, index, params)
#endif

/* VACUUM and ANALYZE */

#if PG_VERSION_NUM >= 160000
#define counted_live_rows(counts) ((counts)->live_tuples)
#define last_autovacuum(counts) ((counts)->last_autovacuum_time)
#else
#define counted_live_rows(counts) ((counts)->n_live_tuples)
#define last_autovacuum(counts) ((counts)->autovac_vacuum_timestamp)
#endif

#if PG_VERSION_NUM >= 170000
#define set_statistics_target(stats, attribute, target) ((stats)->attstattarget = (target))
#define restrict_search_path() RestrictSearchPath()
#define check_may_maintain RangeVarCallbackMaintainsTable
#else
#define set_statistics_target(stats, attribute, target) ((stats)->attr = (attribute))
#define restrict_search_path() ((void) 0)
#define check_may_maintain RangeVarCallbackOwnsTable
#define vacuum_is_permitted_for_relation vacuum_is_relation_owner
#endif

#if PG_VERSION_NUM >= 180000
#define maintenance_recurses(name, is_partitioned) ((name)->inh)
#define report_analyze(rel, rows, reset, start) pgstat_report_analyze(rel, rows, 0, reset, start)
#define update_relation_size(rel, pages, tuples, visible)                                          \
	vac_update_relstats(rel, pages, tuples, visible, 0, true, InvalidTransactionId,                \
						InvalidMultiXactId, NULL, NULL, true)
#else
#define maintenance_recurses(name, is_partitioned) (is_partitioned)
#define report_analyze(rel, rows, reset, start)                                                    \
	((void) (start), pgstat_report_analyze(rel, rows, 0, reset))
#define update_relation_size(rel, pages, tuples, visible)                                          \
	vac_update_relstats(rel, pages, tuples, visible, true, InvalidTransactionId,                   \
						InvalidMultiXactId, NULL, NULL, true)
#endif

/* Parser */

#if PG_VERSION_NUM >= 170000
#define json_lexer(text) makeJsonLexContextCstringLen(NULL, text, strlen(text), PG_SQL_ASCII, false)
#else
#define json_lexer(text) makeJsonLexContextCstringLen(text, strlen(text), PG_SQL_ASCII, false)
#endif

/* Processes, connections and transactions */

#if PG_VERSION_NUM >= 170000
#define create_lasting_wait_set(size) CreateWaitEventSet(NULL, size)
#define client_input_is_buffered() (pq_buffer_remaining_data() > 0)
#define my_proc_number() MyProcNumber
#define vxid_process(vxid) ((vxid).procNumber)
#else
#define create_lasting_wait_set(size) CreateWaitEventSet(TopMemoryContext, size)
#define client_input_is_buffered() pq_buffer_has_data()
#define my_proc_number() (MyProc->pgprocno)
#define vxid_process(vxid) ((vxid).backendId)
#endif

#if PG_VERSION_NUM >= 160000
#define superuser_slots SuperuserReservedConnections
#define privileged_role_slots ReservedConnections
#define has_privileged_slots(role) has_privs_of_role(role, ROLE_PG_USE_RESERVED_CONNECTIONS)
#define have_free_slots(count) HaveNFreeProcs(count, &(int){0})
#else
#define superuser_slots ReservedBackends
#define privileged_role_slots 0
#define has_privileged_slots(role) false
#define have_free_slots(count) HaveNFreeProcs(count)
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
#define setting_extra_alloc(size) guc_malloc(LOG, size)
#else
#define all_settings(count) (*(count) = GetNumConfigOptions(), get_guc_variables())
#define setting_extra_alloc(size) malloc(size)
#endif

#if PG_VERSION_NUM >= 170000
#define lock_is_mine(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define lock_is_mine(tag, mode) LockHeldByMe(tag, mode)
#endif

/* The list of a process's locks in one partition of the lock table. */
#if PG_VERSION_NUM >= 160000
#define proclock_after(list, link)                                                                 \
	(dlist_has_next(list, link) ? dlist_container(PROCLOCK, procLink, (link)->next) : NULL)
#define proclock_list_start(list) (&(list)->head)
#else
#define proclock_after(list, link)                                                                 \
	((PROCLOCK *) SHMQueueNext(list, link, offsetof(PROCLOCK, procLink)))
#define proclock_list_start(list) (list)
#endif

/* The virtual transaction of a LockInstanceData, which names even a prepared holder. */
#if PG_VERSION_NUM >= 170000
#define same_lock_holder(a, b) VirtualTransactionIdEquals((a)->vxid, (b)->vxid)
#else
#define same_lock_holder(a, b) ((a)->backend == (b)->backend && (a)->lxid == (b)->lxid)
#endif

/* Storage */

#if PG_VERSION_NUM >= 160000
#define IndexUpdate TU_UpdateIndexes
#define INDEX_UPDATE_NONE TU_None
#define INDEX_UPDATE_ALL TU_All
#define index_tuples_insert(info, slot, estate, update, conflict, arbiters, which)                 \
	ExecInsertIndexTuples(info, slot, estate, update, (conflict) != NULL, conflict, arbiters,      \
						  (which) == TU_Summarizing)
#define relation_set_new_storage relation_set_new_filelocator
#define RelationFile RelFileLocator
#else
#define IndexUpdate bool
#define INDEX_UPDATE_NONE false
#define INDEX_UPDATE_ALL true
#define index_tuples_insert(info, slot, estate, update, conflict, arbiters, which)                 \
	ExecInsertIndexTuples(info, slot, estate, update, (conflict) != NULL, conflict, arbiters)
#define relation_set_new_storage relation_set_new_filenode
#define RelationFile RelFileNode
#endif

#if PG_VERSION_NUM >= 170000
#define ANALYZE_BLOCK_PARAMETERS ReadStream *stream
#else
#define ANALYZE_BLOCK_PARAMETERS BlockNumber block, BufferAccessStrategy strategy
#endif

#if PG_VERSION_NUM >= 180000
#define BITMAP_TUPLE_PARAMETERS TupleTableSlot *slot, bool *recheck, uint64 *lossy, uint64 *exact
#define index_scan_begin(rel, index, snapshot, nkeys)                                              \
	index_beginscan(rel, index, snapshot, NULL, nkeys, 0)
#define index_constraints_hold(info, slot, estate, conflict, arbiters)                             \
	ExecCheckIndexConstraints(info, slot, estate, conflict, &(ItemPointerData){0}, arbiters)
#define relation_advance_horizons(rel, xid, multi)                                                 \
	vac_update_relstats(rel, (rel)->rd_rel->relpages, (rel)->rd_rel->reltuples,                    \
						(rel)->rd_rel->relallvisible, (rel)->rd_rel->relallfrozen,                 \
						(rel)->rd_rel->relhasindex, xid, multi, NULL, NULL, false)
#else
#define HAVE_BITMAP_NEXT_BLOCK
#define BITMAP_TUPLE_PARAMETERS struct TBMIterateResult *page, TupleTableSlot *slot
#define index_scan_begin(rel, index, snapshot, nkeys)                                              \
	index_beginscan(rel, index, snapshot, nkeys, 0)
#define index_constraints_hold(info, slot, estate, conflict, arbiters)                             \
	ExecCheckIndexConstraints(info, slot, estate, conflict, arbiters)
#define relation_advance_horizons(rel, xid, multi)                                                 \
	vac_update_relstats(rel, (rel)->rd_rel->relpages, (rel)->rd_rel->reltuples,                    \
						(rel)->rd_rel->relallvisible, (rel)->rd_rel->relhasindex, xid, multi,      \
						NULL, NULL, false)
#endif

#if PG_VERSION_NUM >= 160000
#define range_from_bounds(type, lower, upper, empty)                                               \
	range_serialize(type, lower, upper, empty, NULL)
#else
#define range_from_bounds(type, lower, upper, empty) range_serialize(type, lower, upper, empty)
#endif

/* Planner and executor */

#if PG_VERSION_NUM >= 160000
#define recheck_blocks(epq) ((epq)->relsubs_blocked)
#define buffile_read_exactly(file, data, size) BufFileReadExact(file, data, size)
#define var_copy_nullability(var, source) ((var)->varnullingrels = (source)->varnullingrels)
#define copy_written_columns(statement, entry, whole, original, checked_as)                        \
	do                                                                                             \
	{                                                                                              \
		RTEPermissionInfo *rights;                                                                 \
                                                                                                   \
		if ((original)->perminfoindex == 0)                                                        \
			break;                                                                                 \
		rights = copyObject(                                                                       \
			list_nth_node(RTEPermissionInfo, (whole)->permInfos, (original)->perminfoindex - 1));  \
		rights->checkAsUser = (checked_as);                                                        \
		(statement)->permInfos = lappend((statement)->permInfos, rights);                          \
		(entry)->perminfoindex = list_length((statement)->permInfos);                              \
	} while (0)
#else
#define buffile_read_exactly(file, data, size)                                                     \
	do                                                                                             \
	{                                                                                              \
		if (BufFileRead(file, data, size) != (size))                                               \
			ereport(ERROR, errcode_for_file_access(), errmsg("could not read a temporary file"));  \
	} while (0)
#define recheck_blocks(epq) ((epq)->epqExtra->relsubs_blocked)
#define var_copy_nullability(var, source) ((void) 0)
#define copy_written_columns(statement, entry, whole, original, checked_as)                        \
	((entry)->insertedCols = (original)->insertedCols,                                             \
	 (entry)->updatedCols = (original)->updatedCols,                                               \
	 (entry)->extraUpdatedCols = (original)->extraUpdatedCols)
#endif

#if PG_VERSION_NUM >= 170000
#define HAVE_MERGE_BY_SOURCE 1
#define merge_join_conditions(path) ((path)->mergeJoinConditions)
#define merge_join_condition(query) ((query)->mergeJoinCondition)
#define merge_join_test(result_rel) ((result_rel)->ri_MergeJoinCondition)
#define merge_actions_for(result_rel, matched)                                                     \
	((result_rel)                                                                                  \
		 ->ri_MergeActions[(matched) ? MERGE_WHEN_MATCHED : MERGE_WHEN_NOT_MATCHED_BY_SOURCE])
#define is_merge_action_function(node) IsA(node, MergeSupportFunc)
#define is_window_run_condition(node) IsA(node, WindowFuncRunCondition)
#define window_run_condition(path) ((path)->runCondition)
#else
#define HAVE_MERGE_BY_SOURCE 0
#define merge_join_conditions(path) NIL
#define merge_join_condition(query) ((Node *) NULL)
#define merge_join_test(result_rel) ((ExprState *) NULL)
#define merge_actions_for(result_rel, matched)                                                     \
	((matched) ? (result_rel)->ri_matchedMergeAction : NIL)
#define is_merge_action_function(node) false
#define is_window_run_condition(node) false
#define window_run_condition(path) ((path)->winclause->runCondition)
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define is_returning_old_or_new(node) IsA(node, ReturningExpr)
#define set_unprunable_relations(statement, relations) ((statement)->unprunableRelids = (relations))
#define bitmap_index_scan_begin(node)                                                              \
	index_beginscan_bitmap((node)->biss_RelationDesc, (node)->ss.ps.state->es_snapshot,            \
						   &(node)->biss_Instrument, (node)->biss_NumScanKeys)
#define bitmap_heap_scan_stop(node)                                                                \
	do                                                                                             \
	{                                                                                              \
		TableScanDesc stopped = (node)->ss.ss_currentScanDesc;                                     \
                                                                                                   \
		if (stopped != NULL && !tbm_exhausted(&stopped->st.rs_tbmiterator))                        \
			tbm_end_iterate(&stopped->st.rs_tbmiterator);                                          \
	} while (0)
#else
#define is_returning_old_or_new(node) false
#define set_unprunable_relations(statement, relations) ((void) 0)
#define bitmap_index_scan_begin(node)                                                              \
	index_beginscan_bitmap((node)->biss_RelationDesc, (node)->ss.ps.state->es_snapshot,            \
						   (node)->biss_NumScanKeys)
#define bitmap_heap_scan_stop(node) ((void) 0)
#endif

#if PG_VERSION_NUM >= 170000
#define is_sql_json(node) (IsA(node, JsonConstructorExpr) || IsA(node, JsonExpr))
#elif PG_VERSION_NUM >= 160000
#define is_sql_json(node) IsA(node, JsonConstructorExpr)
#else
#define is_sql_json(node) false
#endif

/* From 18, the executor prunes partitioned tables before it sets up their plan nodes. */
#if PG_VERSION_NUM >= 180000
#include "executor/execPartition.h"
#define repeat_initial_pruning(estate)                                                             \
	((estate)->es_part_prune_states = (estate)->es_part_prune_results = NIL,                       \
	 (estate)->es_unpruned_relids = bms_copy((estate)->es_unpruned_relids),                        \
	 ExecDoInitialPruning(estate))
#define take_prune_info(fragment, whole, append)                                                   \
	((append)->part_prune_index < 0                                                                \
		 ? NULL                                                                                    \
		 : ((fragment)->partPruneInfos = lappend(                                                  \
				(fragment)->partPruneInfos,                                                        \
				copyObjectImpl(list_nth((whole)->partPruneInfos, (append)->part_prune_index))),    \
			(append)->part_prune_index = list_length((fragment)->partPruneInfos) - 1,              \
			llast((fragment)->partPruneInfos)))
#define relation_is_pruned(estate, index) (!bms_is_member(index, (estate)->es_unpruned_relids))
#define grouping_expressions(entry) ((entry)->groupexprs)
#else
#define repeat_initial_pruning(estate) ((void) 0)
#define take_prune_info(fragment, whole, append) ((append)->part_prune_info)
#define relation_is_pruned(estate, index) false
#define grouping_expressions(entry) NIL
#endif

/* From 18, a column that is marked NOT NULL has NULLs if that constraint is NOT VALID. */
#if PG_VERSION_NUM >= 180000
#define not_null_is_valid(rel, attnum) bms_is_member(attnum, (rel)->notnullattnums)
#else
#define not_null_is_valid(rel, attnum) true
#endif

/* From 17, a bitmap heap scan begins at its first row and has a descriptor only from then on. */
#if PG_VERSION_NUM >= 170000
#define bitmap_heap_scan_begin(node) ((void) 0)
#else
#define bitmap_heap_scan_begin(node)                                                               \
	((node)->ss.ss_currentScanDesc = table_beginscan_bm(                                           \
		 (node)->ss.ss_currentRelation, (node)->ss.ps.state->es_snapshot, 0, NULL))
#endif

#endif
