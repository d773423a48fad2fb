/*
 * current_of.c
 *	  Refuses WHERE CURRENT OF for a cursor that cannot tell which row it is on.
 *
 * PostgreSQL takes the row's TID from the cursor's LockRows, or else from its
 * scan.  Neither is of use if it runs on the nodes.  It would then find fault
 * with a cursor that one server accepts, or take it to be on another table's
 * row and change nothing.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/portal.h"
#include "utils/rel.h"

#include "query/executor/internal.h"

/* NULL if there is none, which PostgreSQL will report. */
static const char *
cursor_name(const CurrentOfExpr *condition, ParamListInfo params)
{
	int number = condition->cursor_param;
	const ParamExternData *param;
	ParamExternData room;

	if (condition->cursor_name != NULL)
		return condition->cursor_name;
	if (params == NULL || number <= 0 || number > params->numParams)
		return NULL;
	param = params->paramFetch != NULL ? params->paramFetch(params, number, false, &room)
									   : &params->params[number - 1];
	return param->ptype == REFCURSOROID && !param->isnull ? TextDatumGetCString(param->value)
														  : NULL;
}

static bool
passes_row_on(const Plan *plan)
{
	return IsA(plan, Limit) || IsA(plan, Result) || IsA(plan, SubqueryScan) ||
		   IsA(plan, Material) || plan_is(plan, &exchange_methods);
}

static bool
finds_row_on_nodes(const PlannedStmt *cursor, Oid table)
{
	Plan *plan = cursor->planTree;
	bool on_nodes = false;
	Index scanned;

	while (passes_row_on(plan) && plan_inputs(plan) != NIL)
	{
		on_nodes |= plan_is(plan, &exchange_methods);
		plan = *(Plan **) linitial(plan_inputs(plan));
	}
	if (IsA(plan, LockRows))
		return on_nodes;
	scanned = plan_scanned_relation(plan);
	return on_nodes && scanned != 0 && rt_fetch(scanned, cursor->rtable)->relid == table;
}

static void
check_scan(const TidScanState *scan)
{
	const CurrentOfExpr *condition = linitial(((TidScan *) scan->ss.ps.plan)->tidquals);
	const char *name = cursor_name(condition, scan->ss.ps.state->es_param_list_info);
	Portal cursor = name != NULL ? GetPortalByName(name) : NULL;
	Relation table = scan->ss.ss_currentRelation;

	if (cursor == NULL || cursor->strategy != PORTAL_ONE_SELECT || cursor->queryDesc == NULL ||
		!finds_row_on_nodes(cursor->queryDesc->plannedstmt, RelationGetRelid(table)))
		return;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot use WHERE CURRENT OF with cursor \"%s\" on distributed table \"%s\"",
				   name, RelationGetRelationName(table)),
			errdetail("The cursor does not lock each row as it is fetched."),
			errhint("Create it with DECLARE or OPEN, and with FOR UPDATE or FOR SHARE."));
}

static bool
check_scans(PlanState *state, void *context)
{
	if (IsA(state, TidScanState) && ((TidScanState *) state)->tss_isCurrentOf)
		check_scan((TidScanState *) state);
	return planstate_tree_walker(state, check_scans, context);
}

void
current_of_check(PlanState *input)
{
	(void) check_scans(input, NULL);
}
