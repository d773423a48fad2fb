/*
 * traits.c
 *	  What one part of a statement can do to the others, and what its subqueries do.
 *
 * STABLE promises the same answer throughout a statement, but current_setting() and every function
 * that calls it break that promise as soon as the statement changes a setting.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/util/compat.h"
#include "query/planner/internal.h"

static void
note_type(StatementTraits *traits, Oid type)
{
	if (type >= FirstUnpinnedObjectId)
		traits->types = list_append_unique_oid(traits->types, type);
}

static void
note_types(StatementTraits *traits, Node *node)
{
	TupleDesc fields;
	ListCell *cell;

	switch (nodeTag(node))
	{
		case T_RangeTblFunction:
			foreach (cell, ((RangeTblFunction *) node)->funccoltypes)
				note_type(traits, lfirst_oid(cell));
			break;
		case T_TableFunc:
			foreach (cell, ((TableFunc *) node)->coltypes)
				note_type(traits, lfirst_oid(cell));
			break;
		case T_FuncExpr:
			if (exprType(node) == RECORDOID &&
				(fields = get_expr_result_tupdesc(node, true)) != NULL)
			{
				for (int i = 0; i < fields->natts; i++)
					note_type(traits, TupleDescAttr(fields, i)->atttypid);
			}
			/* FALLTHROUGH */
		case T_Aggref:
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_CoerceToDomain:
		case T_CoerceViaIO:
		case T_Const:
		case T_FieldSelect:
		case T_OpExpr:
		case T_Param:
		case T_RelabelType:
		case T_RowExpr:
		case T_Var:
		case T_WindowFunc:
			note_type(traits, exprType(node));
			break;
		default:
			if (is_sql_json(node))
				note_type(traits, exprType(node));
			break;
	}
}

static void
note_sorting(StatementTraits *traits, Oid opno)
{
	Oid types[2];

	if (hidden_calls_of_operator(opno) == HIDDEN_SHIPPABLE)
		return;
	op_input_types(opno, &types[0], &types[1]);
	traits->unsortable_types = list_append_unique_oid(traits->unsortable_types, types[0]);
}

static bool
waits_for_advisory_lock(Oid function)
{
	switch (function)
	{
		case F_PG_ADVISORY_LOCK_INT4_INT4:
		case F_PG_ADVISORY_LOCK_INT8:
		case F_PG_ADVISORY_LOCK_SHARED_INT4_INT4:
		case F_PG_ADVISORY_LOCK_SHARED_INT8:
		case F_PG_ADVISORY_XACT_LOCK_INT4_INT4:
		case F_PG_ADVISORY_XACT_LOCK_INT8:
		case F_PG_ADVISORY_XACT_LOCK_SHARED_INT4_INT4:
		case F_PG_ADVISORY_XACT_LOCK_SHARED_INT8:
			return true;
		default:
			return false;
	}
}

/* Functions in C, such as uuid_generate_v4(), are taken not to change settings. */
static bool
note_function(Oid function, void *context)
{
	StatementTraits *traits = context;

	if (waits_for_advisory_lock(function))
		traits->waits_for_locks = true;
	else if (function < FirstNormalObjectId)
		traits->calls_random |= is_random_function(function);
	else if (func_volatile(function) == PROVOLATILE_VOLATILE)
	{
		traits->runs_volatile_user_code = true;
		if (may_run_queries(function))
			traits->may_change_settings = traits->may_seed = true;
	}
	return false;
}

/* Only a custom setting has a dot in its name. */
static void
note_set_config(StatementTraits *traits, const FuncExpr *call)
{
	const Const *name = linitial(call->args);

	traits->runs_volatile_user_code = traits->may_change_settings = true;
	if (!IsA(name, Const) || name->constisnull ||
		strchr(TextDatumGetCString(name->constvalue), '.') == NULL)
		traits->changes_builtin_settings = traits->may_seed = true;
}

/* These run between the rows of the statement. */
static bool
has_before_row_trigger(const Query *query)
{
	Relation target = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
	bool found = false;

	for (int i = 0; target->trigdesc != NULL && i < target->trigdesc->numtriggers; i++)
	{
		int16 type = target->trigdesc->triggers[i].tgtype;

		found |= TRIGGER_FOR_ROW(type) && !TRIGGER_FOR_AFTER(type) &&
				 (query->commandType != CMD_UPDATE || TRIGGER_FOR_UPDATE(type)) &&
				 (query->commandType != CMD_DELETE || TRIGGER_FOR_DELETE(type));
	}
	table_close(target, NoLock);
	return found;
}

/* For any event, since a row that changes its subtable is deleted and inserted. */
static bool
subtable_has_before_row_trigger(Oid parent)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	bool found = false;
	ListCell *cell;

	foreach (cell, with_subtables(parent))
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple row;

		ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(lfirst_oid(cell)));
		scan = systable_beginscan(triggers, TriggerRelidNameIndexId, true, NULL, 1, &key);
		while ((row = systable_getnext(scan)) != NULL)
		{
			int16 type = ((Form_pg_trigger) GETSTRUCT(row))->tgtype;

			found |= TRIGGER_FOR_ROW(type) && !TRIGGER_FOR_AFTER(type);
		}
		systable_endscan(scan);
	}
	table_close(triggers, AccessShareLock);
	return found;
}

/* Subtables may be many, so they are searched only when it matters. */
bool
settings_may_change(void)
{
	StatementTraits *traits = &planning.traits;
	ListCell *cell;

	foreach (cell, traits->unsearched_targets)
		traits->may_change_settings |= subtable_has_before_row_trigger(lfirst_oid(cell));
	traits->unsearched_targets = NIL;
	return traits->may_change_settings;
}

static void
note_target(StatementTraits *traits, const Query *query)
{
	Oid target = rt_fetch(query->resultRelation, query->rtable)->relid;

	traits->may_change_settings |= has_before_row_trigger(query);
	if (has_subclass(target))
		traits->unsearched_targets = lappend_oid(traits->unsearched_targets, target);
}

static bool
note_node(Node *node, StatementTraits *traits)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		if (query->resultRelation != 0)
			note_target(traits, query);
		return query_tree_walker(query, note_node, traits, QTW_EXAMINE_SORTGROUP);
	}
	if (IsA(node, SortGroupClause))
	{
		note_sorting(traits, ((SortGroupClause *) node)->eqop);
		note_sorting(traits, ((SortGroupClause *) node)->sortop);
	}
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_SET_CONFIG)
		note_set_config(traits, (FuncExpr *) node);
	note_types(traits, node);
	(void) check_functions_in_node(node, note_function, traits);
	return expression_tree_walker(node, note_node, traits);
}

static bool
note_hidden_calls(Node *node, StatementTraits *traits)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, note_hidden_calls, traits, 0);
	if (hidden_calls_of_node(node) == HIDDEN_VOLATILE)
		traits->runs_volatile_user_code = traits->may_change_settings = true;
	return expression_tree_walker(node, note_hidden_calls, traits);
}

static bool
reads_setting(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && !contain_var_clause(node))
	{
		Oid function = ((FuncExpr *) node)->funcid;

		if (function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL ||
			(function >= FirstNormalObjectId && func_volatile(function) == PROVOLATILE_STABLE &&
			 !function_is_shippable(function)))
			return true;
	}
	return expression_tree_walker(node, reads_setting, context);
}

void
note_remote_plan(PlannerInfo *root)
{
	StatementTraits *traits = &planning.traits;
	List *queries;
	ListCell *cell;

	if (planning.global != NULL)
		return;
	while (root->parent_root != NULL)
		root = root->parent_root;
	planning.global = root->glob;
	planning.root = root;

	/* A subquery that has been planned by now is no longer part of its query. */
	queries = list_make1(root->parse);
	foreach (cell, root->glob->subroots)
	{
		if (lfirst(cell) != NULL)
			queries = lappend(queries, ((PlannerInfo *) lfirst(cell))->parse);
	}
	(void) note_node((Node *) queries, traits);

	/*
	 * A SET may come between two fetches.  That is too rare to keep conditions from the nodes
	 * for, so stale_settings.c watches over those.
	 */
	if (planning_cursor() && !root->parse->hasAggs)
		traits->may_change_settings |= reads_setting((Node *) root->parse->targetList, NULL);

	/* Judging a record takes the complete list of types. */
	(void) note_hidden_calls((Node *) queries, traits);
	foreach (cell, traits->types)
		(void) hidden_calls_of_comparing(lfirst_oid(cell));
}

typedef struct SubplanSearch
{
	bool (*test)(Node *node);
	const PlannerInfo *root; /* of the query at hand */
	Bitmapset *visited;		 /* plan ids */
} SubplanSearch;

static bool search_subplan(int plan_id, SubplanSearch *search);

/* Any CTE of that name may be the one. */
static bool
search_cte(const char *name, SubplanSearch *search)
{
	ListCell *cte;
	ListCell *plan_id;

	for (const PlannerInfo *root = search->root; root != NULL; root = root->parent_root)
	{
		forboth (cte, root->parse->cteList, plan_id, root->cte_plan_ids)
		{
			if (lfirst_int(plan_id) > 0 &&
				strcmp(lfirst_node(CommonTableExpr, cte)->ctename, name) == 0 &&
				search_subplan(lfirst_int(plan_id), search))
				return true;
		}
	}
	return false;
}

static bool
search_node(Node *node, SubplanSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_CTE &&
			   search_cte(((RangeTblEntry *) node)->ctename, search);
	if (search->test(node) ||
		(IsA(node, SubPlan) && search_subplan(((SubPlan *) node)->plan_id, search)))
		return true;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_node, search, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, search_node, search);
}

static bool
is_within(const PlannerInfo *root, const PlannerInfo *outer)
{
	while (root != NULL && root != outer)
		root = root->parent_root;
	return root != NULL;
}

/* Searches a subquery, those within it, and the CTEs that any of them reads. */
static bool
search_subplan(int plan_id, SubplanSearch *search)
{
	const PlannerInfo *top = list_nth(planning.global->subroots, plan_id - 1);
	const PlannerInfo *caller = search->root;
	bool found = false;
	ListCell *cell;

	if (bms_is_member(plan_id, search->visited))
		return false;
	search->visited = bms_add_member(search->visited, plan_id);
	foreach (cell, planning.global->subroots)
	{
		search->root = lfirst(cell);
		if (!found && is_within(search->root, top))
			found = search_node((Node *) search->root->parse, search);
	}
	search->root = caller;
	return found;
}

static bool
function_has_effects(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE && !function_is_shippable(function);
}

static bool
has_effects(Node *node)
{
	if (IsA(node, Query))
		return ((Query *) node)->commandType != CMD_SELECT || ((Query *) node)->rowMarks != NIL;
	return check_functions_in_node(node, function_has_effects, NULL) ||
		   hidden_calls_of_node(node) == HIDDEN_VOLATILE;
}

bool
subplan_has_effects(int plan_id)
{
	return search_subplan(plan_id, &(SubplanSearch){has_effects});
}

static bool
function_may_change(Oid function, void *context)
{
	if (function == F_NOW || function == F_STATEMENT_TIMESTAMP ||
		function == F_TRANSACTION_TIMESTAMP || func_volatile(function) != PROVOLATILE_STABLE)
		return false;
	return !function_is_shippable(function) ||
		   (planning.traits.changes_builtin_settings && function < FirstUnpinnedObjectId);
}

static bool
follows_settings(Node *node)
{
	if (IsA(node, SQLValueFunction))
		return planning.traits.changes_builtin_settings;
	return check_functions_in_node(node, function_may_change, NULL) ||
		   hidden_calls_of_node(node) != HIDDEN_SHIPPABLE;
}

bool
may_change_within_statement(Node *node)
{
	return (planning.traits.may_change_settings || planning.traits.unsearched_targets != NIL) &&
		   follows_settings(node) && settings_may_change();
}

bool
subplan_may_change_within_statement(int plan_id)
{
	return (planning.traits.may_change_settings || planning.traits.unsearched_targets != NIL) &&
		   search_subplan(plan_id, &(SubplanSearch){may_change_within_statement});
}
