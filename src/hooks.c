/*
 * hooks.c
 *	  Every hook of PostgreSQL's that we use, with our steps in their order.
 *
 * No other file installs a hook.  In each function here, next_* is the hook of a library that was
 * loaded before ours, or else PostgreSQL's own function.  Libraries that are loaded later have
 * their hooks ahead of ours.  The ends of transactions are in xact.c.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "libpq/auth.h"
#include "miscadmin.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "storage/ipc.h"

#include "base/catalog/internal.h"
#include "base/grammar/internal.h"
#include "base/util/compat.h"
#include "base/util/shared_area.h"
#include "base/util/utility_call.h"
#include "cluster/compute/internal.h"
#include "cluster/dump/internal.h"
#include "cluster/monitor/internal.h"
#include "ddl/guard/internal.h"
#include "ddl/schema/internal.h"
#include "ddl/sequence/internal.h"
#include "ddl/share/internal.h"
#include "ddl/statement/internal.h"
#include "ddl/table/internal.h"
#include "hooks.h"
#include "network/dial/internal.h"
#include "network/link/internal.h"
#include "network/serve/internal.h"
#include "query/executor/internal.h"
#include "query/maintenance/internal.h"
#include "query/planner/internal.h"
#include "storage/batch/internal.h"
#include "storage/leaf/internal.h"
#include "storage/shell/internal.h"
#include "transaction/commit/internal.h"
#include "transaction/deadlock/internal.h"
#include "transaction/notify/internal.h"
#include "transaction/snapshot/internal.h"

static ProcessUtility_hook_type next_utility = standard_ProcessUtility;
static post_parse_analyze_hook_type next_parse_analysis;
static planner_hook_type next_planner = standard_planner;
static get_relation_info_hook_type next_relation_info;
static set_rel_pathlist_hook_type next_rel_paths;
static set_join_pathlist_hook_type next_join_paths;
static join_search_hook_type next_join_search;
static create_upper_paths_hook_type next_upper_paths;
static ExecutorCheckPerms_hook_type next_check_permissions;
static ExecutorStart_hook_type next_executor_start = standard_ExecutorStart;
static ExecutorRun_hook_type next_executor_run = standard_ExecutorRun;
static ExecutorFinish_hook_type next_executor_finish = standard_ExecutorFinish;
static ExecutorEnd_hook_type next_executor_end = standard_ExecutorEnd;
static needs_fmgr_hook_type next_needs_fmgr;
static fmgr_hook_type next_fmgr;
static object_access_hook_type next_object_access;
static emit_log_hook_type next_emit_log;
static ClientAuthentication_hook_type next_authentication;
static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

/* Utility statements */

static void
run_next_utility(UtilityCall *call)
{
	next_utility(call->statement, call->text, call->read_only_tree, call->context, call->params,
				 call->environment, call->destination, call->completion);
}

/* Each step wraps those below it: it is entered before them, and left after them. */
static const UtilityStep utility_steps[] = {
	/* It is left last, so that it changes the tag only when every other step has succeeded. */
	command_tag_utility,
	exported_cut_utility,
	commit_prepared_utility,
	local_reads_utility,

	/* These replace, refuse or cut down a statement before ddl_utility() takes locks for it. */
	restore_utility,
	job_utility,
	maintenance_utility,
	member_names_utility,

	/*
	 * It runs the steps below on this node, and then carries the statement to the other nodes.
	 * There replay_run() goes straight to PostgreSQL, past all of these steps.
	 */
	ddl_utility,
	publications_utility,
	explain_mapping_utility,

	/* Below ddl_utility(), whose work after the statement must find its writes finished. */
	statement_utility,

	/* Below statement_utility(), since it may take a statement over. */
	notify_utility,

	/*
	 * It is left first.  After ALTER EXTENSION UPDATE it invalidates the cached version, which the
	 * steps above would otherwise go by.
	 */
	version_check_utility,
	run_next_utility,
};

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	/* The ROLLBACK of a failed transaction calls nothing else of ours. */
	links_watch_resting();
	lock_ahead_note_statement();
	utility_call_continue(&(UtilityCall){statement, text, read_only_tree, context, params,
										 environment, destination, completion, utility_steps});
}

/* The parser and the planner */

static void
on_parse_analysis(ParseState *pstate, Query *query, JumbleState *jumble)
{
	participant_reserve_gids(query);

	/* For the statement that opens a link, this does not return. */
	serve_if_link(query);
	if (next_parse_analysis != NULL)
		next_parse_analysis(pstate, query, jumble);
}

static void
on_relation_info(PlannerInfo *root, Oid relid, bool inherited, RelOptInfo *rel)
{
	/* First, so that the others see a distributed table's size and not its empty shell's. */
	size_supply(relid, inherited, rel);
	if (next_relation_info != NULL)
		next_relation_info(root, relid, inherited, rel);
	planner_relation_info(root, relid, rel);
}

static void
on_rel_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	if (next_rel_paths != NULL)
		next_rel_paths(root, rel, index, entry);
	if (replay_sees_no_rows(entry))
		mark_dummy_rel(rel);
	planner_rel_paths(root, rel, entry);
}

static PlannedStmt *
on_planner(Query *query, const char *text, int cursor_options, ParamListInfo params)
{
	Sharing sharing = planner_hook == on_planner ? SHARING_FREE : SHARING_WHOLE_COPIES;

	if (next_rel_paths != NULL || set_rel_pathlist_hook != on_rel_paths)
		sharing = SHARING_NONE;

	/* Where a call may run depends on its function, so calls are redirected first. */
	query = call_redirect_query(query);
	return planner_plan(query, text, cursor_options, params, next_planner, sharing);
}

static void
on_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
			  JoinType type, JoinPathExtraData *extra)
{
	if (next_join_paths != NULL)
		next_join_paths(root, rel, outer, inner, type, extra);
	planner_join_paths(root, rel, outer, inner, type, extra);
}

/*
 * Before 17, PostgreSQL offers no one a join that has a constant condition, as a scan that replaced
 * the join would lose it.  We keep the join itself, so we hide that there are such conditions,
 * unless the join would also be offered to another library, loaded before or after ours.
 */
static RelOptInfo *
on_join_search(PlannerInfo *root, int levels, List *rels)
{
	bool has_constant_conditions = root->hasPseudoConstantQuals;
	RelOptInfo *join;

	if (next_join_paths == NULL && set_join_pathlist_hook == on_join_paths &&
		planner_wants_all_joins(root))
		root->hasPseudoConstantQuals = false;
	if (next_join_search != NULL)
		join = next_join_search(root, levels, rels);
	else if (enable_geqo && levels >= geqo_threshold)
		join = geqo(root, levels, rels);
	else
		join = standard_join_search(root, levels, rels);
	root->hasPseudoConstantQuals = has_constant_conditions;
	return join;
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	if (next_upper_paths != NULL)
		next_upper_paths(root, stage, input, output, extra);
	if (stage == UPPERREL_FINAL)
		planner_final_paths(root, output);
}

/* The executor.  Statements and fragments take the same steps, and differ in "next". */

static bool
on_check_permissions(CHECK_PERMISSIONS_PARAMETERS, bool report)
{
	if (!foreign_keys_permit_query(range_table, report))
		return false;
	table_changes_check_query(range_table);
	return replay_permits_query(report) && leaf_guard_permits(CHECK_PERMISSIONS_LIST, report) &&
		   (next_check_permissions == NULL ||
			next_check_permissions(CHECK_PERMISSIONS_ARGUMENTS, report));
}

static inline void
start_query(QueryDesc *query, int flags, ExecutorStart_hook_type next)
{
	sequence_reads_check_plan(query->plannedstmt);

	/* Buffered writes that the query must see are sent before it asks any node for a snapshot. */
	statement_before_start(query);
	cut_before_start();
	next(query, flags);
	statement_after_start(query);
	config_tables_before_query(query, flags);
}

static inline void
finish_query(QueryDesc *query, ExecutorFinish_hook_type next)
{
	/* A statement's own errors come before its AFTER triggers, which run in ExecutorFinish(). */
	if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
	{
		writes_flush();
		referential_actions_intercept(query->estate);
	}
	statement_finish(query, next);

	/* It copies the table as the statement's triggers have left it. */
	config_tables_after(query);
}

static inline void
end_query(QueryDesc *query, ExecutorEnd_hook_type next)
{
	/* It reads the state of the plan, which ExecutorEnd() frees. */
	statements_before_end(query);
	next(query);

	/* The plan's nodes use the cut until they have ended. */
	cut_after_end(query);
}

static void
start_statement(QueryDesc *query, int flags)
{
	local_reads_start(query, flags, next_executor_start);
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	lock_ahead_note_statement();
	start_query(query, flags, start_statement);
}

#if PG_VERSION_NUM >= 180000
static void
on_executor_run(QueryDesc *query, ScanDirection direction, uint64 count)
{
	read_ahead_note_run(query->estate, count);
	next_executor_run(query, direction, count);
}
#else
static void
on_executor_run(QueryDesc *query, ScanDirection direction, uint64 count, bool once)
{
	read_ahead_note_run(query->estate, count);
	next_executor_run(query, direction, count, once);
}
#endif

static void
on_executor_finish(QueryDesc *query)
{
	finish_query(query, next_executor_finish);
}

static void
on_executor_end(QueryDesc *query)
{
	end_query(query, next_executor_end);
}

/* Fragments */

static ExecutorCheckPerms_hook_type displaced_check_permissions;

/*
 * The statement's rights have been checked, and an auditor has seen that.  This
 * stands in for one call only, since starting a plan can run a user's function.
 */
static bool
permit_fragment(CHECK_PERMISSIONS_PARAMETERS, bool report)
{
	ExecutorCheckPerms_hook = displaced_check_permissions;
	return true;
}

static void
start_permitted(QueryDesc *query, int flags)
{
	displaced_check_permissions = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = permit_fragment;
	PG_TRY();
	{
		standard_ExecutorStart(query, flags);
	}
	PG_FINALLY();
	{
		ExecutorCheckPerms_hook = displaced_check_permissions;
	}
	PG_END_TRY();
}

void
hooks_start_fragment(QueryDesc *query, int flags)
{
	start_query(query, flags, start_permitted);
}

void
hooks_finish_fragment(QueryDesc *query)
{
	finish_query(query, standard_ExecutorFinish);
}

void
hooks_end_fragment(QueryDesc *query)
{
	end_query(query, standard_ExecutorEnd);
}

/* Functions and objects */

static bool
on_needs_fmgr(Oid function)
{
	return (next_needs_fmgr != NULL && next_needs_fmgr(function)) ||
		   function_may_begin_subtransaction(function) || local_reads_watch_function(function) ||
		   call_redirect_prevents_inlining(function) || function_is_routed(function);
}

static void
on_fmgr(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	if (event == FHET_START)
	{
		statement_before_function();
		local_reads_before_function(function->fn_oid);
	}
	if (next_fmgr != NULL)
		next_fmgr(event, function, private);

	/* Last, since it leaves state for the very next call, and the others may run functions. */
	if (event == FHET_START)
		routed_call_divert(function);
}

static void
on_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid, void *arg)
{
	if (next_object_access != NULL)
		next_object_access(access, classid, objid, subid, arg);

	if (access == OAT_NAMESPACE_SEARCH)
		leaf_guard_schema_search(objid, arg);
	else if (access == OAT_FUNCTION_EXECUTE)
	{
		sequence_reads_check_function(objid);
		build_guard_function(objid);
		exported_cut_watch_function(objid);
		local_reads_before_function(objid);
	}
	else
	{
		changes_object_access(access, classid, objid, subid);
		table_changes_object_access(access, classid, objid, subid, arg);
		size_object_access(access, classid, objid, subid);
		refresh_stamp_object_access(access, classid, objid, subid);
		empty_index_object_access(access, classid, objid, subid);
		labels_object_access(access, classid, objid, subid);
		config_tables_object_access(access, classid);
	}
}

/* The server */

static void
on_emit_log(ErrorData *error)
{
	/* These reword the error, which the others are to see as the client will. */
	listeners_explain_ending(error);
	deadlock_explain(error);

	/* An error outside a transaction is followed by no abort. */
	if (error->elevel == ERROR)
		links_watch_resting();
	if (next_emit_log != NULL)
		next_emit_log(error);
}

static void
on_authentication(Port *port, int status)
{
	if (next_authentication != NULL)
		next_authentication(port, status);
	slots_judge_login(port, status);
}

static void
on_shmem_request(void)
{
	if (next_shmem_request != NULL)
		next_shmem_request();
	shared_areas_request();
}

static void
on_shmem_startup(void)
{
	if (next_shmem_startup != NULL)
		next_shmem_startup();
	shared_areas_attach();
}

/* Where no other library has set the hook, "next" keeps its initial value. */
#define INSTALL(hook, ours, next) ((next) = (hook) != NULL ? (hook) : (next), (hook) = (ours))

void
hooks_install(void)
{
	INSTALL(ProcessUtility_hook, on_utility, next_utility);
	INSTALL(post_parse_analyze_hook, on_parse_analysis, next_parse_analysis);
	INSTALL(planner_hook, on_planner, next_planner);
	INSTALL(get_relation_info_hook, on_relation_info, next_relation_info);
	INSTALL(set_rel_pathlist_hook, on_rel_paths, next_rel_paths);
	INSTALL(set_join_pathlist_hook, on_join_paths, next_join_paths);
	INSTALL(join_search_hook, on_join_search, next_join_search);
	INSTALL(create_upper_paths_hook, on_upper_paths, next_upper_paths);
	INSTALL(ExecutorCheckPerms_hook, on_check_permissions, next_check_permissions);
	INSTALL(ExecutorStart_hook, on_executor_start, next_executor_start);
	INSTALL(ExecutorRun_hook, on_executor_run, next_executor_run);
	INSTALL(ExecutorFinish_hook, on_executor_finish, next_executor_finish);
	INSTALL(ExecutorEnd_hook, on_executor_end, next_executor_end);
	INSTALL(needs_fmgr_hook, on_needs_fmgr, next_needs_fmgr);
	INSTALL(fmgr_hook, on_fmgr, next_fmgr);
	INSTALL(object_access_hook, on_object_access, next_object_access);
	INSTALL(emit_log_hook, on_emit_log, next_emit_log);
	INSTALL(ClientAuthentication_hook, on_authentication, next_authentication);
	INSTALL(shmem_request_hook, on_shmem_request, next_shmem_request);
	INSTALL(shmem_startup_hook, on_shmem_startup, next_shmem_startup);
}
