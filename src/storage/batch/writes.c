/*
 * writes.c
 *	  Begins and completes buffered writes, and ties them to their statement.
 *
 * The buffers belong to one subtransaction and one user.  A write that was sent from inside a later
 * subtransaction would be undone with it, and its error could be caught there.  PostgreSQL
 * announces a subtransaction only once it has begun, so writes are finished before whatever can
 * begin one: a utility statement, or a procedural function.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "storage/batch/internal.h"
#include "storage/directory/directory.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/write/write.h"
#include "transaction/membership/membership.h"

static void
complete_writes(bool settle)
{
	Oid user;
	int security_context;

	if (!workspace->has_writes || serving_link())
		return;
	if (workspace->nest_level != GetCurrentTransactionNestLevel())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use a distributed table in this subtransaction"),
				errdetail("It began in the middle of a statement that writes to one."));

	/* Index expressions must not run with the rights of whoever happens to flush. */
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(workspace->user, workspace->security_context);
	workspace_enter();

	unique_swaps_check();

	/*
	 * Each of these steps gives work to those after it.  Rows add entries of global indexes, both
	 * pass through the outbox, and this node's share of all that is among the changes for the
	 * backups.
	 */
	inserts_release();
	trigger_batch_complete();
	global_entries_release();
	outbox_wait();
	changes_flush();
	if (settle)
		chain_settle();
	Assert(!trigger_batch_holds_inserts() && !global_entries_are_held());

	workspace_leave();
	SetUserIdAndSecContext(user, security_context);
}

/*
 * If the workspace is entered, an index expression is running a query in the middle of a write.
 * The buffers may be half changed then, and are left alone.
 */
void
writes_flush(void)
{
	if (workspace != NULL && !workspace_entered())
		complete_writes(false);
}

void
writes_finish(void)
{
	if (workspace == NULL || workspace_entered())
		return;
	complete_writes(true);
	workspace_close();
}

void
writes_forget_rows(void)
{
	if (workspace_entered())
		return;
	row_cache_reset();
	chain_forget_locks();
	prechecks_invalidate();
	trigger_fetch_expect(NO_TRIGGER_ROW);
}

static void
enter(void)
{
	static uint64 known_version;

	/* A table whose layout has changed has other rows at the same TIDs. */
	if (known_version != catalog_version())
		writes_forget_rows();
	known_version = catalog_version();

	if (workspace_entered())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot lock or write rows of a distributed table from an index expression"));
	if (workspace != NULL && (workspace->nest_level != GetCurrentTransactionNestLevel() ||
							  workspace->user != GetUserId()))
		writes_finish();
	workspace_enter();
}

static void
note_write(CommandId cid)
{
	workspace->first_cid = workspace->has_writes ? Min(workspace->first_cid, cid) : cid;
	workspace->last_cid = Max(workspace->last_cid, cid);
	workspace->has_writes = true;
}

OpenTable *
storage_enter(Relation shell)
{
	enter();
	return open_table(RelationGetRelid(shell));
}

OpenTable *
storage_enter_to_write(Relation shell, CommandId cid)
{
	enter();
	note_write(cid);
	return open_table_to_write(RelationGetRelid(shell));
}

void
changes_write(StringInfo reply)
{
	if (serving_link())
		writes_finish();
	changes_reply(reply);
}

void
changes_forward(int node, StringInfo reply)
{
	bool was_open = workspace != NULL;

	enter();
	note_write(GetCurrentCommandId(false));
	if (changes_receive(node, reply))
		row_cache_reset();
	workspace_leave();
	if (!was_open)
		writes_finish();
}

/*
 * A snapshot that shows a parent where a statement has put it must show its descendants there too,
 * or a join on that partition would miss them.  But they are relocated afterwards, under later
 * command ids.  So this relocates them now, and advances the snapshot, which may be NULL.
 */
static void
writes_settle_for(Snapshot snapshot)
{
	if (workspace == NULL || workspace_entered() || !workspace->relocates_descendants ||
		snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC ||
		snapshot->curcid <= workspace->first_cid)
		return;
	writes_finish();
	snapshot->curcid = GetCurrentCommandId(false);
}

void
writes_hand_over(void)
{
	writes_settle_for(ActiveSnapshotSet() ? GetActiveSnapshot() : NULL);
	writes_finish();
	writes_forget_rows();
}

/* Statements */

/* The command ids for command_returns_system_columns(), in TopTransactionContext. */
static List *system_column_commands;

/* Such a write runs no query, so no other can begin before it ends. */
static CommandId command_on_nodes = InvalidCommandId;

static bool
mentions_system_column(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno < 0 && ((Var *) node)->varattno != TableOidAttributeNumber;
	return expression_tree_walker(node, mentions_system_column, context);
}

/* When a referenced row goes to another subtable, the executor fetches its new version by TID. */
static bool
may_move_referenced_rows(const PlannedStmt *plan, const ResultRelInfo *result_rel)
{
	const TriggerDesc *triggers = result_rel->ri_TrigDesc;

	if (!result_rel->ri_RelationDesc->rd_rel->relispartition ||
		result_rel->ri_RootResultRelInfo == NULL ||
		(plan->commandType == CMD_DELETE && !plan->hasModifyingCTE))
		return false;
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		if (RI_FKey_trigger_type(triggers->triggers[i].tgfoid) == RI_TRIGGER_PK)
			return true;
	return false;
}

static void
note_returning(EState *estate)
{
	ListCell *cell;

	foreach (cell, estate->es_opened_result_relations)
	{
		ResultRelInfo *result_rel = lfirst(cell);

		if (mentions_system_column((Node *) result_rel->ri_returningList, NULL) ||
			may_move_referenced_rows(estate->es_plannedstmt, result_rel))
		{
			MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

			system_column_commands =
				list_append_unique_int(system_column_commands, estate->es_output_cid);
			MemoryContextSwitchTo(caller);
		}
	}
}

bool
command_returns_system_columns(CommandId cid)
{
	return list_member_int(system_column_commands, cid);
}

void
command_set_on_nodes(CommandId cid)
{
	command_on_nodes = cid;
}

bool
command_runs_on_nodes(CommandId cid)
{
	return cid == command_on_nodes;
}

void
statement_before_start(QueryDesc *query)
{
	writes_settle_for(query->snapshot);
	row_cache_start_statement();
}

void
statement_after_start(QueryDesc *query)
{
	note_returning(query->estate);
	relocated_rows_watch(query);
}

void
statement_finish(QueryDesc *query, ExecutorFinish_hook_type next)
{
	CommandId cid = query->estate->es_output_cid;

	immediate_checks_begin();
	PG_TRY();
	{
		next(query);
	}
	PG_FINALLY();
	{
		immediate_checks_end();
	}
	PG_END_TRY();

	if (query->operation == CMD_SELECT && !query->plannedstmt->hasModifyingCTE &&
		query->plannedstmt->rowMarks == NIL)
		return;
	relocated_rows_unwatch(query);
	if (query->estate->es_opened_result_relations != NIL)
		system_column_commands = list_delete_int(system_column_commands, cid);

	/* Writes with only earlier command ids are an outer statement's, and can stay buffered. */
	if (workspace != NULL && (!workspace->has_writes || workspace->last_cid >= cid))
		writes_finish();
}

void
statement_utility(UtilityCall *call)
{
	const Node *utility = call->statement->utilityStmt;
	bool fires_checks = IsA(utility, CopyStmt) || IsA(utility, ConstraintsSetStmt);

	epoch_begin_statement();

	/* The statement may drop, empty or rewrite what is remembered. */
	writes_hand_over();

	/* Before it runs, since SET CONSTRAINTS IMMEDIATE fires the checks that it makes due. */
	if (IsA(utility, ConstraintsSetStmt))
		check_timing_set((const ConstraintsSetStmt *) utility);
	if (fires_checks)
		immediate_checks_begin();
	PG_TRY();
	{
		utility_call_continue(call);
	}
	PG_FINALLY();
	{
		if (fires_checks)
			immediate_checks_end();
	}
	PG_END_TRY();

	/* COPY tells the access method of its end only if it inserted in batches. */
	writes_finish();
}

/* Looks for the word outside RAISE EXCEPTION, and so may err towards true. */
static bool
has_exception_block(const char *source)
{
	const int before = strlen("raise ");

	for (const char *word = source; *word != '\0'; word++)
		if ((*word == 'e' || *word == 'E') &&
			pg_strncasecmp(word, "exception", strlen("exception")) == 0 &&
			(word - source < before || pg_strncasecmp(word - before, "raise ", before) != 0))
			return true;
	return false;
}

bool
function_may_begin_subtransaction(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc procedure;
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	procedure = (Form_pg_proc) GETSTRUCT(tuple);

	/* A procedure is reached by CALL, which is a utility statement. */
	result = procedure->prolang != INTERNALlanguageId && procedure->prolang != ClanguageId &&
			 procedure->prolang != SQLlanguageId && procedure->prokind != PROKIND_PROCEDURE;
	if (result && strcmp(get_language_name(procedure->prolang, false), "plpgsql") == 0)
	{
		bool isnull;
		char *source =
			TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));

		result = has_exception_block(source);
		pfree(source);
	}
	ReleaseSysCache(tuple);
	return result;
}

void
statement_before_function(void)
{
	if (!IsInParallelMode())
	{
		writes_settle_for(ActiveSnapshotSet() ? GetActiveSnapshot() : NULL);
		writes_finish();
	}
}

void
statement_reset(void)
{
	system_column_commands = NIL;
	command_on_nodes = InvalidCommandId;
}

void
statement_finish_level(int nest_level)
{
	if (workspace != NULL && workspace->nest_level >= nest_level)
		writes_finish();
}
