/*
 * stale_settings.c
 *	  Refuses to go on with a cursor whose remaining rows a SET should have changed.
 *
 * PostgreSQL computes a cursor's rows as they are fetched, under the settings of that moment.
 * The nodes work ahead, and with arguments that were evaluated before the first row.  The same
 * goes for a portal of the protocol, and for a loop over a query in PL/pgSQL.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "network/settings/settings.h"
#include "query/executor/internal.h"

static RunSettings
current_settings(void)
{
	return (RunSettings){.portal_position = ActivePortal != NULL ? ActivePortal->portalPos : 0,
						 .version = settings_version(),
						 .time_zone = session_timezone,
						 .date_style = DateStyle,
						 .date_order = DateOrder,
						 .interval_style = IntervalStyle};
}

void
exchange_note_settings(ExchangeState *exchange)
{
	exchange->settings = current_settings();
}

/* What an index is searched by, and whatever precedes a sort, is done by the first row. */
static List *
expressions_per_row(Plan *plan)
{
	List *found = list_make2(plan->targetlist, plan->qual);
	ListCell *cell;

	if (IsA(plan, NestLoop) || IsA(plan, MergeJoin) || IsA(plan, HashJoin))
		found = lappend(found, ((Join *) plan)->joinqual);
	foreach (cell, plan_reads_all_input_first(plan) ? NIL : plan_inputs(plan))
		found = list_concat(found, expressions_per_row(*(Plan **) lfirst(cell)));
	return found;
}

static bool
uses_parameter(Node *node, int *id)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXTERN && ((Param *) node)->paramid == *id;
	return expression_tree_walker(node, uses_parameter, id);
}

static bool
is_statement_time(Oid function, void *context)
{
	return function == F_STATEMENT_TIMESTAMP;
}

static bool
may_read_setting(Oid function, void *context)
{
	return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL ||
		   function >= FirstNormalObjectId;
}

static bool
calls(Node *node, check_function_callback *test)
{
	return node != NULL && (check_functions_in_node(node, *test, NULL) ||
							expression_tree_walker(node, calls, test));
}

/* It has another value at each fetch, for which no SET is to blame. */
static bool
follows_only_clock(Node *argument)
{
	return calls(argument, &(check_function_callback){is_statement_time}) &&
		   !calls(argument, &(check_function_callback){may_read_setting});
}

static bool
argument_has_changed(ExchangeState *exchange, ExprState *argument, ParamListInfo arguments, int id)
{
	const ParamExternData *sent = &arguments->params[id - 1];
	const EarlyValue *now = evaluate_early(list_make1(argument), &exchange->base.ss.ps);
	bool had_failed = fragment_argument_error(arguments, id - 1) != NULL;
	int16 length;
	bool by_value;

	if (sent->isnull || now->isnull)
		return sent->isnull != now->isnull || had_failed != (now->error != NULL);
	get_typlenbyval(sent->ptype, &length, &by_value);
	return !datum_image_eq(sent->value, now->value, by_value, length);
}

bool
exchange_arguments_differ(ExchangeState *exchange, ParamListInfo sent)
{
	ListCell *cell;

	foreach (cell, exchange->arguments)
	{
		ExprState *argument = lfirst(cell);

		if (contain_mutable_functions((Node *) argument->expr) &&
			argument_has_changed(exchange, argument, sent,
								 FIRST_ARGUMENT_PARAM + foreach_current_index(cell)))
			return true;
	}
	return false;
}

static bool
rows_are_stale(ExchangeState *exchange, const RunSettings *now)
{
	const RunSettings *then = &exchange->settings;
	Node *expressions = (Node *) expressions_per_row(exchange->source.call.fragment->planTree);
	ListCell *cell;

	if ((now->time_zone != then->time_zone || now->date_style != then->date_style ||
		 now->date_order != then->date_order || now->interval_style != then->interval_style) &&
		contain_mutable_functions(expressions))
		return true;
	foreach (cell, exchange->arguments)
	{
		ExprState *argument = lfirst(cell);
		int id = FIRST_ARGUMENT_PARAM + foreach_current_index(cell);

		if (contain_mutable_functions((Node *) argument->expr) &&
			!follows_only_clock((Node *) argument->expr) && uses_parameter(expressions, &id) &&
			argument_has_changed(exchange, argument, exchange->source.call.arguments, id))
			return true;
	}
	return false;
}

/*
 * This is called for every row, so it looks at the settings only once per fetch, which it notices
 * by the portal's position having changed.
 */
void
exchange_check_settings(ExchangeState *exchange)
{
	RunSettings now;

	if (ActivePortal == NULL || ActivePortal->portalPos == exchange->settings.portal_position ||
		exchange->streams == NIL)
		return;
	now = current_settings();
	if (now.version != exchange->settings.version)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(exchange->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);

		if (rows_are_stale(exchange, &now))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot fetch more rows after a change to a setting that they depend on"),
				errdetail("The nodes compute a cursor's rows before they are fetched."),
				errhint(
					"Restore the setting before each fetch, or pass its value to the query as a parameter."));
		MemoryContextSwitchTo(caller);
		ResetExprContext(exchange->base.ss.ps.ps_ExprContext);
	}
	exchange->settings = now;
}
