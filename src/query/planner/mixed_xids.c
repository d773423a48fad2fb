/*
 * mixed_xids.c
 *	  Refuses to compare the xmin or xmax of rows that may be on different nodes.
 *
 * Each node numbers its transactions by itself, so only the ids of one node say which rows were
 * written together, or earlier.  Rows are known to be on one node if the statement equates their
 * keys.  A value that the client passes in could be from any row.  It is trusted in a test for
 * equality, but cannot tell the older rows from the newer on more than one node.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "query/planner/internal.h"

/*
 * What is known where ids are compared.  A term is a String that names a column, or an
 * expression with one value throughout the statement.
 */
typedef struct Facts
{
	List *queries; /* around that place, the innermost first */
	List *equal;   /* pairs of terms */
	List *fixed;   /* terms in which the rows that are compared there agree */
} Facts;

static Node *term_of(Node *expression, List *queries);

static Node *
column_term(const RangeTblEntry *entry, AttrNumber column)
{
	return (Node *) makeString(psprintf("%p.%d", entry, column));
}

static List *
inside(Query *query, List *queries)
{
	return lcons(query, list_copy(queries));
}

static List *
outputs_of(const Query *query)
{
	return query->commandType == CMD_SELECT ? query->targetList : query->returningList;
}

/* A grouping set can null a column, but not give it another value. */
static Node *
output_term(Query *query, AttrNumber column, List *queries)
{
	TargetEntry *output = get_tle_by_resno(outputs_of(query), column);

	return output != NULL && query->setOperations == NULL
			   ? term_of((Node *) output->expr, inside(query, queries))
			   : NULL;
}

/* Two readers of a CTE are not at the same row, so their columns are not those inside it. */
static Node *
cte_term(const RangeTblEntry *entry, AttrNumber column, List *queries)
{
	List *defining = list_copy_tail(queries, (int) entry->ctelevelsup);
	ListCell *cell;

	foreach (cell, ((Query *) linitial(defining))->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0 && cte->cterefcount == 1 &&
			!cte->cterecursive)
			return output_term((Query *) cte->ctequery, column, defining);
	}
	return NULL;
}

static bool
varies(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		   IsA(node, GroupingFunc) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
		   expression_tree_walker(node, varies, context);
}

/* NULL if it is neither a column nor constant. */
static Node *
term_of(Node *expression, List *queries)
{
	Var *column = (Var *) strip_relabeling((Expr *) expression);
	RangeTblEntry *entry;
	List *aliases;
	Node *term = NULL;

	if (column == NULL)
		return NULL;
	if (!IsA(column, Var))
		return varies(expression, NULL) || contain_volatile_functions(expression) ? NULL
																				  : expression;

	check_stack_depth();
	queries = list_copy_tail(queries, (int) column->varlevelsup);
	entry = rt_fetch(column->varno, ((Query *) linitial(queries))->rtable);
	aliases = entry->rtekind == RTE_JOIN ? entry->joinaliasvars : grouping_expressions(entry);
	if (entry->rtekind == RTE_SUBQUERY)
		term = output_term(entry->subquery, column->varattno, queries);
	else if (entry->rtekind == RTE_CTE)
		term = cte_term(entry, column->varattno, queries);
	else if (aliases != NIL && column->varattno > 0)
		term = term_of(list_nth(aliases, column->varattno - 1), queries);
	return term != NULL ? term : column_term(entry, column->varattno);
}

static void
equate(Facts *facts, Node *a, Node *b)
{
	if (a != NULL && b != NULL)
		facts->equal = lappend(list_copy(facts->equal), list_make2(a, b));
}

static bool
is_equality(const Node *node)
{
	return IsA(node, OpExpr) && list_length(((const OpExpr *) node)->args) == 2 &&
		   strcmp(get_opname(((const OpExpr *) node)->opno), "=") == 0;
}

/* Where an outer join finds no match, there is no second row, but the first is not filtered. */
static void
learn(Facts *facts, Node *node, List *queries, bool only_columns)
{
	ListCell *cell;

	if (node == NULL)
		return;
	check_stack_depth();
	if (IsA(node, List) || is_andclause(node))
	{
		foreach (cell, IsA(node, List) ? (List *) node : ((BoolExpr *) node)->args)
			learn(facts, lfirst(cell), queries, only_columns);
	}
	else if (IsA(node, FromExpr))
		learn(facts, (Node *) list_make2(((FromExpr *) node)->fromlist, ((FromExpr *) node)->quals),
			  queries, false);
	else if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;

		learn(facts, (Node *) list_make2(join->larg, join->rarg), queries, false);
		learn(facts, join->quals, queries, join->jointype != JOIN_INNER);
	}
	else if (is_equality(node))
	{
		Node *a = term_of(linitial(((OpExpr *) node)->args), queries);
		Node *b = term_of(lsecond(((OpExpr *) node)->args), queries);

		if (a != NULL && b != NULL && (!only_columns || (IsA(a, String) && IsA(b, String))))
			equate(facts, a, b);
	}
}

static void
learn_conditions(Facts *facts, List *queries)
{
	for (; queries != NIL; queries = list_copy_tail(queries, 1))
	{
		Query *query = linitial(queries);

		learn(facts, (Node *) list_make2(query->jointree, merge_join_condition(query)), queries,
			  false);
	}
}

static List *
terms_equal_to(const Facts *facts, Node *term)
{
	List *terms = list_make1(term);
	ListCell *cell;

	for (int i = 0; i < list_length(terms); i++)
	{
		foreach (cell, facts->equal)
		{
			if (list_member(lfirst(cell), list_nth(terms, i)))
				terms = list_concat_unique(terms, lfirst(cell));
		}
	}
	return terms;
}

static bool
columns_agree(const Facts *facts, const XidSource *a, AttrNumber column_a, const XidSource *b,
			  AttrNumber column_b)
{
	List *terms = terms_equal_to(facts, column_term(a->table, column_a));
	bool is_fixed = false;
	ListCell *cell;

	foreach (cell, terms)
		is_fixed |= !IsA(lfirst(cell), String) || list_member(facts->fixed, lfirst(cell));
	return list_member(terms, column_term(b->table, column_b)) &&
		   (is_fixed || (!a->of_many_rows && !b->of_many_rows));
}

static bool
keys_agree(const Facts *facts, const XidSource *a, const Key *key_a, const XidSource *b,
		   const Key *key_b)
{
	if (!keys_are_compatible(key_a, key_b))
		return false;
	for (int i = 0; i < key_a->ncolumns; i++)
	{
		if (!columns_agree(facts, a, key_a->columns[i].attnum, b, key_b->columns[i].attnum))
			return false;
	}
	return true;
}

static bool
are_on_one_node(Facts facts, const XidSource *a, const XidSource *b)
{
	const DistTable *first = placed_table(a->table->relid);
	const DistTable *second = placed_table(b->table->relid);

	if (first == NULL || second == NULL)
		return first == second;
	check_subtables_placed_alike(a->table);
	check_subtables_placed_alike(b->table);
	if (first->zone->id != second->zone->id)
		return false;

	learn_conditions(&facts, facts.queries);
	learn_conditions(&facts, a->queries);
	learn_conditions(&facts, b->queries);
	if (first->zone->npartitions == 1 ||
		(first == second && columns_agree(&facts, a, SelfItemPointerAttributeNumber, b,
										  SelfItemPointerAttributeNumber)))
		return true;
	for (int i = 0; i < first->nkeys; i++)
	{
		for (int j = 0; j < second->nkeys; j++)
		{
			if (keys_agree(&facts, a, &first->keys[i], b, &second->keys[j]))
				return true;
		}
	}
	return false;
}

static void
check_sources(const Facts *facts, List *left, List *right)
{
	ListCell *a;
	ListCell *b;

	foreach (a, left)
	{
		foreach (b, right)
		{
			Oid table = ((XidSource *) lfirst(a))->table->relid;

			if (are_on_one_node(*facts, lfirst(a), lfirst(b)))
				continue;
			if (placed_table(table) == NULL)
				table = ((XidSource *) lfirst(b))->table->relid;
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot compare xmin or xmax of distributed table \"%s\" between rows "
						   "that may be on different nodes",
						   get_rel_name(table)),
					errdetail("They are transaction ids of the node that has the row."),
					errhint("Keep to rows with one colocation key, or store pg_current_xact_id() "
							"or the time of a change in a column."));
		}
	}
}

static void
check_operands(const Facts *facts, Node *left, Node *right)
{
	check_sources(facts, xid_sources(left, facts->queries), xid_sources(right, facts->queries));
}

/* For a value that is compared from row to row. */
static void
check_across_rows(const Facts *facts, List *sources)
{
	ListCell *cell;

	foreach (cell, sources)
		((XidSource *) lfirst(cell))->of_many_rows = true;
	check_sources(facts, sources, sources);
}

static bool
is_ordering(Oid opno)
{
	const char *name = get_opname(opno);

	return strcmp(name, "<") == 0 || strcmp(name, "<=") == 0 || strcmp(name, ">") == 0 ||
		   strcmp(name, ">=") == 0;
}

/* Zero is before every transaction of every node. */
static bool
is_zero(const Node *node)
{
	const Const *value = (const Const *) node;

	return IsA(node, Const) && value->constbyval && value->constvalue == 0;
}

/* For xmin > $1, by which tools look for the rows that have changed since their last run. */
static void
check_threshold(const Facts *facts, Node *id, Node *threshold)
{
	ListCell *cell;

	if (varies(threshold, NULL) || is_zero(strip_implicit_coercions(threshold)))
		return;
	foreach (cell, xid_sources(id, facts->queries))
	{
		if (((XidSource *) lfirst(cell))->column == MinTransactionIdAttributeNumber)
			check_across_rows(facts, list_make1(lfirst(cell)));
	}
}

static void
fix(Facts *facts, Node *term)
{
	if (term != NULL)
		facts->fixed = lappend(list_copy(facts->fixed), term);
}

static void
fix_clauses(Facts *facts, List *clauses, List *outputs)
{
	ListCell *cell;

	foreach (cell, clauses)
		fix(facts, term_of(get_sortgroupclause_expr(lfirst(cell), outputs), facts->queries));
}

/* A sort key matters only among rows that agree in the keys before it. */
static void
check_order(Facts facts, List *clauses, List *outputs)
{
	ListCell *cell;

	foreach (cell, clauses)
	{
		Node *key = get_sortgroupclause_expr(lfirst(cell), outputs);

		check_across_rows(&facts, xid_sources(key, facts.queries));
		fix(&facts, term_of(key, facts.queries));
	}
}

static void
check_groups(Facts facts, List *clauses, List *outputs)
{
	fix_clauses(&facts, clauses, outputs);
	check_order(facts, clauses, outputs);
}

static bool
compares_rows(const Node *node)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) node;

	return node != NULL && IsA(node, SetOperationStmt) &&
		   (operation->groupClauses != NIL || compares_rows(operation->larg) ||
			compares_rows(operation->rarg));
}

/* The query's own target list stands for the columns of all its branches. */
static void
check_set_operation(Facts facts, Query *query)
{
	ListCell *branch;
	ListCell *cell;
	List *columns = NIL;

	foreach (cell, query->targetList)
	{
		AttrNumber column = ((TargetEntry *) lfirst(cell))->resno;
		Node *name = (Node *) makeString(psprintf("%p.%d", query, column));
		List *sources = NIL;

		fix(&facts, name);
		foreach (branch, query->rtable)
		{
			RangeTblEntry *entry = lfirst(branch);
			Node *value = (Node *) makeVar(foreach_current_index(branch) + 1, column, InvalidOid,
										   -1, InvalidOid, 0);

			if (entry->rtekind != RTE_SUBQUERY)
				continue;
			equate(&facts, name, term_of(value, facts.queries));
			sources = list_concat(sources, xid_sources(value, facts.queries));
		}
		columns = lappend(columns, sources);
	}
	foreach (cell, columns)
		check_across_rows(&facts, lfirst(cell));
}

/* As min() and max() do. */
static bool
picks_by_order(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	bool picks;

	if (!HeapTupleIsValid(tuple))
		return false;
	picks = OidIsValid(((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop);
	ReleaseSysCache(tuple);
	return picks;
}

static void
check_aggregate(Facts facts, const Aggref *call)
{
	Query *query = linitial(facts.queries);

	if (query->groupingSets == NIL)
		fix_clauses(&facts, query->groupClause, query->targetList);
	check_groups(facts, call->aggdistinct, call->args);
	check_order(facts, call->aggorder, call->args);
	if (picks_by_order(call->aggfnoid))
		check_across_rows(&facts, xid_sources((Node *) call->args, facts.queries));
}

static void
check_windows(const Facts *outside, const Query *query, const WindowFunc *call)
{
	ListCell *cell;

	foreach (cell, query->windowClause)
	{
		WindowClause *window = lfirst(cell);
		Facts facts = *outside;

		if (window->winref != call->winref)
			continue;
		fix_clauses(&facts, window->partitionClause, query->targetList);
		check_order(facts, list_concat_copy(window->partitionClause, window->orderClause),
					query->targetList);
		if (picks_by_order(call->winfnoid))
			check_across_rows(&facts, xid_sources((Node *) call->args, facts.queries));
	}
}

/* The test's operands on the right are the subquery's columns, in order. */
static void
check_sublink(Facts facts, const SubLink *link)
{
	Query *query = (Query *) link->subselect;
	List *operands = NIL;
	ListCell *cell;

	foreach (cell, is_andclause(link->testexpr) || is_orclause(link->testexpr)
					   ? ((BoolExpr *) link->testexpr)->args
					   : list_make1(link->testexpr))
	{
		Node *test = lfirst(cell);

		if (IsA(test, RowCompareExpr))
			operands = lappend(operands, ((RowCompareExpr *) test)->largs);
		else if (IsA(test, OpExpr))
			operands = lappend(operands, linitial(((OpExpr *) test)->args));
		if (is_equality(test) && !is_orclause(link->testexpr))
			equate(&facts, term_of(llast(operands), facts.queries),
				   output_term(query, foreach_current_index(cell) + 1, facts.queries));
	}
	check_operands(&facts, (Node *) operands, (Node *) query);
}

static bool check_node(Node *node, Facts *facts);

static void
check_query(Query *query, const Facts *outside)
{
	Facts facts = {inside(query, outside->queries)};

	check_groups(facts, query->groupClause, query->targetList);
	check_groups(facts, query->distinctClause, query->targetList);
	check_order(facts, query->sortClause, query->targetList);
	if (compares_rows(query->setOperations))
		check_set_operation(facts, query);
	(void) query_tree_walker(query, check_node, &facts, 0);
}

static bool
check_node(Node *node, Facts *facts)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Query:
			check_query((Query *) node, facts);
			return false;
		case T_Aggref:
			check_aggregate(*facts, (Aggref *) node);
			break;
		case T_WindowFunc:
			check_windows(facts, linitial(facts->queries), (WindowFunc *) node);
			break;
		case T_SubLink:
			if (((SubLink *) node)->testexpr != NULL)
				check_sublink(*facts, (SubLink *) node);
			break;
		case T_BoolExpr:
			if (is_andclause(node))
			{
				Facts given = {facts->queries, facts->equal};

				learn(&given, node, facts->queries, false);
				return expression_tree_walker(node, check_node, &given);
			}
			break;
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_OpExpr:
			if (list_length(((OpExpr *) node)->args) == 2 &&
				strcmp(get_opname(((OpExpr *) node)->opno), "||") != 0)
				check_operands(facts, linitial(((OpExpr *) node)->args),
							   lsecond(((OpExpr *) node)->args));
			if (list_length(((OpExpr *) node)->args) == 2 && is_ordering(((OpExpr *) node)->opno))
			{
				List *operands = ((OpExpr *) node)->args;

				check_threshold(facts, linitial(operands), lsecond(operands));
				check_threshold(facts, lsecond(operands), linitial(operands));
			}
			break;
		case T_ScalarArrayOpExpr:
			check_operands(facts, linitial(((ScalarArrayOpExpr *) node)->args),
						   lsecond(((ScalarArrayOpExpr *) node)->args));
			break;
		case T_RowCompareExpr:
			check_operands(facts, (Node *) ((RowCompareExpr *) node)->largs,
						   (Node *) ((RowCompareExpr *) node)->rargs);
			break;
		case T_MinMaxExpr:
		{
			List *sources = xid_sources(node, facts->queries);

			check_sources(facts, sources, sources);
			break;
		}
		case T_CaseExpr:
			foreach (cell, ((CaseExpr *) node)->arg != NULL ? ((CaseExpr *) node)->args : NIL)
			{
				Expr *test = lfirst_node(CaseWhen, cell)->expr;

				if (IsA(test, OpExpr))
					check_operands(facts, (Node *) ((CaseExpr *) node)->arg,
								   (Node *) ((OpExpr *) test)->args);
			}
			break;
		default:
			break;
	}
	return expression_tree_walker(node, check_node, facts);
}

void
refuse_mixed_xids(Query *statement)
{
	check_query(statement, &(Facts){NIL});
}
