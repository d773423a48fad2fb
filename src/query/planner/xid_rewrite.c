/*
 * xid_rewrite.c
 *	  Expressions that take a distributed row's xmin or xmax for a transaction of this node.
 *
 * They are transaction ids of the row's primary.  That makes xmin a version number of the row,
 * the same from every node, and so it is shown as it is.  Only where it is compared with the
 * id of the session's own transaction is it translated.  Whatever would look it up among this
 * node's transactions is refused.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "query/executor/executor.h"
#include "query/planner/internal.h"

static const StockFunction own_id_functions[] = {
	{F_PG_CURRENT_XACT_ID, "pg_current_xact_id"},
	{F_PG_CURRENT_XACT_ID_IF_ASSIGNED, "pg_current_xact_id_if_assigned"},
	{F_TXID_CURRENT, "txid_current"},
	{F_TXID_CURRENT_IF_ASSIGNED, "txid_current_if_assigned"},
};

static const Oid lookup_functions[] = {F_AGE_XID,
									   F_MXID_AGE,
									   F_PG_GET_MULTIXACT_MEMBERS,
									   F_PG_VISIBLE_IN_SNAPSHOT,
									   F_PG_XACT_COMMIT_TIMESTAMP,
									   F_PG_XACT_COMMIT_TIMESTAMP_ORIGIN,
									   F_PG_XACT_STATUS,
									   F_TXID_STATUS,
									   F_TXID_VISIBLE_IN_SNAPSHOT};

/* Until the session has asked for its transaction's id, no variable or literal can hold that. */
static bool knows_own_id;

/* Where an expression stands, and what has been found in it. */
typedef struct Trace
{
	List *queries; /* the innermost first */

	const RangeTblEntry *table; /* one whose xmin or xmax it uses */
	List *sources;				/* all of them, and local ones too: XidSources */
	bool of_many_rows;			/* for the sources found from here on */
	Oid own_id_function;
	bool uses_snapshot;
	bool calls_user_function;

	Expr *own_id; /* if set, those columns are translated */
} Trace;

static Node *trace_node(Node *node, Trace *trace);

static bool
is_own_id_function(Oid function)
{
	for (size_t i = 0; i < lengthof(own_id_functions); i++)
	{
		if (function == own_id_functions[i].function)
			return true;
	}
	return false;
}

static bool
is_lookup_function(Oid function)
{
	for (size_t i = 0; i < lengthof(lookup_functions); i++)
	{
		if (function == lookup_functions[i])
			return true;
	}
	return false;
}

static bool
is_xid_column(const Node *node)
{
	return IsA(node, Var) && (((const Var *) node)->varattno == MinTransactionIdAttributeNumber ||
							  ((const Var *) node)->varattno == MaxTransactionIdAttributeNumber);
}

static void
refuse(const RangeTblEntry *table, const char *use)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot use xmin or xmax of distributed table \"%s\" %s",
				   get_rel_name(table->relid), use),
			errdetail("They are transaction ids of the node that has the row."),
			errhint("Test them only for equality, or keep the time of a change in a column."));
}

/* The translation needs the row's ctid, which a group does not have. */
static bool
is_grouped_by(const Query *query, const Var *column)
{
	ListCell *cell;

	foreach (cell, query->groupClause)
	{
		const Var *key = (Var *) get_sortgroupclause_expr(lfirst(cell), query->targetList);

		if (IsA(key, Var) && key->varno == column->varno && key->varattno == column->varattno)
			return true;
	}
	return false;
}

void
check_subtables_placed_alike(const RangeTblEntry *table)
{
	const DistTable *parent = placed_table(table->relid);
	ListCell *cell;

	foreach (cell, parent != NULL && table->inh ? with_subtables(table->relid) : NIL)
	{
		const DistTable *subtable = placed_table(lfirst_oid(cell));
		bool alike = subtable != NULL && subtable->zone->id == parent->zone->id &&
					 keys_are_compatible(&subtable->keys[0], &parent->keys[0]);

		for (int i = 0; alike && i < parent->keys[0].ncolumns; i++)
			alike =
				subtable->keys[0].columns[i].attnum ==
				get_attnum(subtable->relid,
						   get_attname(parent->relid, parent->keys[0].columns[i].attnum, false));
		if (!alike)
			refuse(table, "with subtables that are placed otherwise");
	}
}

static Var *
system_column(const Var *other, AttrNumber attnum, Oid type)
{
	Var *column = copyObject(unconstify(Var *, other));

	column->varattno = column->varattnosyn = attnum;
	column->vartype = type;
	return column;
}

static List *
column_and_place(Var *column, const RangeTblEntry *table)
{
	check_subtables_placed_alike(table);
	return list_make3(column, system_column(column, SelfItemPointerAttributeNumber, TIDOID),
					  makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
								Int32GetDatum(placed_table(table->relid)->id), false, true));
}

static Expr *
translated(const Trace *trace, Var *column, Expr *own_id, bool may_be_version)
{
	const Query *query = list_nth(trace->queries, (int) column->varlevelsup);
	bool is_target = column->varno == query->resultRelation;

	return make_call(session_xid_function(),
					 list_concat(column_and_place(column, rt_fetch(column->varno, query->rtable)),
								 list_make2(copyObject(own_id),
											makeBoolConst(may_be_version && is_target, false))));
}

/* An expression of another query, or of a range table, is changed where it stands. */
static void
trace_in(List *queries, Node **place, Trace *trace)
{
	List *callers = trace->queries;

	trace->queries = queries;
	*place = trace_node(*place, trace);
	trace->queries = callers;
}

/* Column 0 stands for all. */
static void
trace_output(Query *query, int column, List *outer_queries, Trace *trace)
{
	List *queries = lcons(query, list_copy(outer_queries));
	ListCell *cell;

	check_stack_depth();
	foreach (cell, query->setOperations != NULL ? query->rtable : NIL)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			trace_output(lfirst_node(RangeTblEntry, cell)->subquery, column, queries, trace);
	}
	if (query->setOperations != NULL)
		return;
	foreach (cell, query->commandType == CMD_SELECT ? query->targetList : query->returningList)
	{
		TargetEntry *entry = lfirst(cell);

		if (column == 0 || entry->resno == column)
			trace_in(queries, (Node **) &entry->expr, trace);
	}
}

static void
trace_cte(const RangeTblEntry *entry, int column, List *queries, Trace *trace)
{
	List *defining = list_copy_tail(queries, (int) entry->ctelevelsup);
	bool of_many_rows = trace->of_many_rows;
	ListCell *cell;

	foreach (cell, ((Query *) linitial(defining))->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) != 0)
			continue;
		trace->of_many_rows |= cte->cterefcount > 1;
		trace_output((Query *) cte->ctequery, column, defining, trace);
	}
	trace->of_many_rows = of_many_rows;
}

static Node *
trace_column(Var *column, Trace *trace)
{
	List *queries = list_copy_tail(trace->queries, (int) column->varlevelsup);
	Query *query = linitial(queries);
	RangeTblEntry *entry = rt_fetch(column->varno, query->rtable);
	List *aliases = entry->rtekind == RTE_JOIN ? entry->joinaliasvars : grouping_expressions(entry);

	if (is_xid_column((Node *) column))
	{
		XidSource *source = palloc(sizeof(XidSource));

		*source = (XidSource){entry, column->varattno, queries, trace->of_many_rows};
		trace->sources = lappend(trace->sources, source);
	}
	if (is_xid_column((Node *) column) && placed_table(entry->relid) != NULL)
	{
		trace->table = entry;
		if (trace->own_id == NULL)
			return (Node *) column;
		if (is_grouped_by(query, column))
			refuse(entry, "both to group by and to find the transaction's own rows");
		return (Node *) translated(trace, column, trace->own_id, false);
	}

	if (column->varattno <= 0)
		return (Node *) column;
	if (entry->rtekind == RTE_SUBQUERY)
		trace_output(entry->subquery, column->varattno, queries, trace);
	else if (entry->rtekind == RTE_CTE && !entry->self_reference)
		trace_cte(entry, column->varattno, queries, trace);
	else if (entry->rtekind == RTE_FUNCTION)
		trace_in(queries, (Node **) &entry->functions, trace);
	else if (aliases != NIL)
		trace_in(queries, (Node **) &lfirst(list_nth_cell(aliases, column->varattno - 1)), trace);
	return (Node *) column;
}

/* Finds where an expression's value comes from, also through subqueries. */
static Node *
trace_node(Node *node, Trace *trace)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return trace_column((Var *) node, trace);
	if (IsA(node, Query))
	{
		trace_output((Query *) node, 0, trace->queries, trace);
		return node;
	}

	/* Neither a truth value nor a count is a transaction id any more. */
	if (((IsA(node, OpExpr) || IsA(node, DistinctExpr)) && exprType(node) == BOOLOID) ||
		IsA(node, NullTest) || IsA(node, RowCompareExpr) || IsA(node, ScalarArrayOpExpr) ||
		(IsA(node, SubLink) && (((SubLink *) node)->subLinkType == EXISTS_SUBLINK ||
								((SubLink *) node)->testexpr != NULL)) ||
		(IsA(node, Aggref) && ((Aggref *) node)->aggfnoid == F_COUNT_ANY))
		return node;
	if (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL)
	{
		/* In CASE xmax WHEN 0 THEN ..., the id only chooses the result. */
		CaseExpr *choice = makeNode(CaseExpr);

		*choice = *(CaseExpr *) node;
		choice->args = (List *) trace_node((Node *) choice->args, trace);
		choice->defresult = (Expr *) trace_node((Node *) choice->defresult, trace);
		return (Node *) choice;
	}
	if ((IsA(node, Aggref) || IsA(node, WindowFunc)) && !trace->of_many_rows)
	{
		trace->of_many_rows = true;
		node = trace_node(node, trace);
		trace->of_many_rows = false;
		return node;
	}
	if (IsA(node, FuncExpr))
	{
		Oid function = ((FuncExpr *) node)->funcid;

		if (function == session_xid_function())
			return node;
		if (is_own_id_function(function))
			trace->own_id_function = function;
		trace->uses_snapshot |=
			function == F_PG_CURRENT_SNAPSHOT || function == F_TXID_CURRENT_SNAPSHOT;
		trace->calls_user_function |= function >= FirstNormalObjectId;
	}
	return expression_tree_mutator(node, trace_node, trace);
}

List *
xid_sources(Node *expression, List *queries)
{
	Trace trace = {queries};

	(void) trace_node(expression, &trace);
	return trace.sources;
}

static Expr *
own_id(bool assign)
{
	return make_call(F_XID,
					 list_make1(make_call(
						 assign ? F_PG_CURRENT_XACT_ID : F_PG_CURRENT_XACT_ID_IF_ASSIGNED, NIL)));
}

static bool
operator_is(Oid opno, const char *name)
{
	return strcmp(get_opname(opno), name) == 0;
}

typedef struct Replacement
{
	Node *old;
	Expr *new;
} Replacement;

static Node *
replace(Node *node, Replacement *replacement)
{
	if (node == NULL)
		return NULL;
	if (equal(node, replacement->old))
		return copyObject((Node *) replacement->new);
	return expression_tree_mutator(node, replace, replacement);
}

static bool
find_xid_column(Node *node, Var **column)
{
	if (node == NULL || IsA(node, Query) || IsA(node, Aggref))
		return false;
	if (is_xid_column(node))
		*column = (Var *) node;
	return *column != NULL || expression_tree_walker(node, find_xid_column, column);
}

/*
 * For "f(xmin) = value", where only the run can tell whether the value is the transaction's own
 * id or a version that was read earlier.  xmin is translated if f(own id) = value.
 */
static void
adapt_to_value(OpExpr *test, int side, Trace *place)
{
	Node **operand = (Node **) &lfirst(list_nth_cell(test->args, side));
	Var *column = NULL;
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *branch = makeNode(CaseWhen);
	Query *query;

	if (!find_xid_column(*operand, &column) || contain_volatile_functions((Node *) test) ||
		column->varattno != MinTransactionIdAttributeNumber ||
		contain_vars_of_level(list_nth(test->args, 1 - side), (int) column->varlevelsup))
		return;
	query = list_nth(place->queries, (int) column->varlevelsup);
	if (placed_table(rt_fetch(column->varno, query->rtable)->relid) == NULL ||
		is_grouped_by(query, column))
		return;

	branch->expr =
		copyObject((Expr *) replace((Node *) test, &(Replacement){(Node *) column, own_id(false)}));
	if (operator_is(test->opno, "<>"))
		branch->expr = make_notclause(branch->expr);
	branch->result = translated(place, column, own_id(false), true);
	choice->casetype = XIDOID;
	choice->args = list_make1(branch);
	choice->defresult = (Expr *) copyObject(column);
	choice->location = branch->location = -1;
	*operand = replace(*operand, &(Replacement){(Node *) column, (Expr *) choice});
}

/* The operands are a list of expressions, and of subqueries that give values. */
static void
adapt_comparison(Node *test, Oid opno, List **operands, const Trace *place)
{
	Trace found = {place->queries};
	bool is_equality = operator_is(opno, "=") || operator_is(opno, "<>");

	(void) trace_node((Node *) *operands, &found);
	if (found.table == NULL)
		return;
	if (found.uses_snapshot || (OidIsValid(found.own_id_function) && !is_equality))
		refuse(found.table, "to tell which transaction is older");

	if (OidIsValid(found.own_id_function))
	{
		found.own_id = own_id(true);
		*operands = (List *) trace_node((Node *) *operands, &found);
	}
	else if (IsA(test, OpExpr) && is_equality && list_length(*operands) == 2 &&
			 (knows_own_id || found.calls_user_function))
	{
		adapt_to_value((OpExpr *) test, 0, &found);
		adapt_to_value((OpExpr *) test, 1, &found);
	}
}

static void
adapt_sublink(SubLink *link, const Trace *place)
{
	OpExpr *test = (OpExpr *) link->testexpr;
	List *operands;

	if (test == NULL || !IsA(test, OpExpr))
		return;
	operands = list_make2(linitial(test->args), link->subselect);
	adapt_comparison((Node *) link, test->opno, &operands, place);
	linitial(test->args) = linitial(operands);
}

static bool adapt_node(Node *node, Trace *place);

static Node *
restore_xmin(Var *column, replace_rte_variables_context *context)
{
	const RangeTblEntry *table = context->callback_arg;
	Node *subtable = (Node *) makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
										ObjectIdGetDatum(InvalidOid), false, true);

	column = copyObject(column);
	if (column->varattno != MinTransactionIdAttributeNumber)
		return (Node *) column;
	if (has_subclass(table->relid))
		subtable = (Node *) system_column(column, TableOidAttributeNumber, OIDOID);
	return (Node *) make_call(stored_xmin_function(),
							  lappend(column_and_place(column, table), subtable));
}

/* For a part of a write that sees the target's row as the access method has fetched it. */
static void *
with_stored_xmin(void *part, Query *query)
{
	return replace_rte_variables(part, query->resultRelation, 0, restore_xmin,
								 rt_fetch(query->resultRelation, query->rtable),
								 &query->hasSubLinks);
}

static void
adapt_query(Query *query, const Trace *outside)
{
	Trace place = {lcons(query, list_copy(outside->queries))};

	(void) query_tree_walker(query, adapt_node, &place, 0);
	if (query->resultRelation == 0 ||
		placed_table(rt_fetch(query->resultRelation, query->rtable)->relid) == NULL)
		return;
	query->onConflict = with_stored_xmin(query->onConflict, query);
	query->mergeActionList = with_stored_xmin(query->mergeActionList, query);
	if (query->commandType == CMD_DELETE)
		query->returningList = with_stored_xmin(query->returningList, query);
}

/* From the leaves up, so that what has been added is not looked at again. */
static bool
adapt_node(Node *node, Trace *place)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		adapt_query((Query *) node, place);
		return false;
	}

	(void) expression_tree_walker(node, adapt_node, place);
	if ((IsA(node, OpExpr) || IsA(node, DistinctExpr)) && exprType(node) == BOOLOID)
		adapt_comparison(node, ((OpExpr *) node)->opno, &((OpExpr *) node)->args, place);
	else if (IsA(node, ScalarArrayOpExpr))
		adapt_comparison(node, ((ScalarArrayOpExpr *) node)->opno,
						 &((ScalarArrayOpExpr *) node)->args, place);
	else if (IsA(node, SubLink))
		adapt_sublink((SubLink *) node, place);
	else if (IsA(node, FuncExpr) && is_lookup_function(((FuncExpr *) node)->funcid))
	{
		Trace found = {place->queries};

		(void) trace_node((Node *) ((FuncExpr *) node)->args, &found);
		if (found.table != NULL)
			refuse(found.table, psprintf("in %s()", get_func_name(((FuncExpr *) node)->funcid)));
	}
	return false;
}

static bool
has_xid_column(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_xid_column, context, 0);
	return is_xid_column(node) || expression_tree_walker(node, has_xid_column, context);
}

static bool
has_distributed_table(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_distributed_table, context,
								 QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->relid >= FirstNormalObjectId &&
			   placed_table(((RangeTblEntry *) node)->relid) != NULL;
	return expression_tree_walker(node, has_distributed_table, context);
}

bool
may_use_remote_xids(Query *statement)
{
	return has_xid_column((Node *) statement, NULL) &&
		   has_distributed_table((Node *) statement, NULL) &&
		   node_set_size(cluster_get()->roster) > 1;
}

void
rewrite_xid_comparisons(Query *statement)
{
	adapt_query(statement, &(Trace){NIL});
}

static bool
is_first_question(const Node *node)
{
	return !knows_own_id && IsA(node, FuncExpr) &&
		   is_own_id_function(((const FuncExpr *) node)->funcid);
}

static Node *
note_question(Node *call)
{
	knows_own_id = true;
	ResetPlanCache();
	return call;
}

void
xid_rewrite_init(void)
{
	static const Redirection redirection = {own_id_functions, lengthof(own_id_functions),
											is_first_question, note_question};

	redirection_register(&redirection);
}
