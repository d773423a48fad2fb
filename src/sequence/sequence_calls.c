/*
 * sequence_calls.c
 *	  Points calls of nextval() and its relatives at our own functions.
 *
 * PostgreSQL has no hook for sequences.  call_redirect.c finds the calls in what
 * is planned; the utility statements that evaluate some by themselves are dealt
 * with one by one.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "compat.h"
#include "planner/call_redirect.h"
#include "schema/ddl_lock.h"
#include "sequence/sequence.h"
#include "sequence/sequence_calls.h"
#include "sequence/sequence_marks.h"

static const StockFunction stock_functions[] = {
	{F_NEXTVAL, "nextval"},
	{F_CURRVAL, "currval"},
	{F_LASTVAL, "lastval"},
	{F_SETVAL_REGCLASS_INT8, "setval"},
	{F_SETVAL_REGCLASS_INT8_BOOL, "setval"},
};

static bool
is_stock_function(Oid function, void *context)
{
	for (int i = 0; i < lengthof(stock_functions); i++)
		if (function == stock_functions[i].function)
			return true;
	return false;
}

static bool
may_use_shared_sequence(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	Const *sequence;

	if (IsA(node, NextValueExpr))
		return sequence_is_shared(((const NextValueExpr *) node)->seqid);
	if (!IsA(node, FuncExpr) || !is_stock_function(call->funcid, NULL))
		return false;
	sequence = call->args != NIL ? linitial(call->args) : NULL;
	return sequence == NULL || !IsA(sequence, Const) || sequence->constisnull ||
		   sequence_is_shared(DatumGetObjectId(sequence->constvalue));
}

bool
calls_stock_sequence_function(Node *node, void *context)
{
	List *args;

	if (node == NULL)
		return false;
	if (check_functions_in_node(node, is_stock_function, NULL))
		return true;
	if (IsA(node, FuncExpr) && (args = arguments_with_defaults((FuncExpr *) node)) != NIL)
		node = (Node *) args;
	return expression_tree_walker(node, calls_stock_sequence_function, context);
}

static Node *
identity_call(const NextValueExpr *identity)
{
	Oid types[] = {REGCLASSOID, INTERNALOID};
	List *args = list_make2(makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
									  ObjectIdGetDatum(identity->seqid), false, true),
							makeNullConst(INTERNALOID, -1, InvalidOid));
	FuncExpr *call = makeFuncExpr(catalog_function("next_identity", lengthof(types), types, false),
								  INT8OID, args, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);

	if (identity->typeId == INT8OID)
		return (Node *) call;
	return (Node *) makeFuncExpr(identity->typeId == INT4OID ? F_INT4_INT8 : F_INT2_INT8,
								 identity->typeId, list_make1(call), InvalidOid, InvalidOid,
								 COERCE_IMPLICIT_CAST);
}

static Node *
shared_sequence_call(Node *node)
{
	FuncExpr *call = (FuncExpr *) node;
	Oid *types;
	int nargs;

	if (IsA(node, NextValueExpr))
		return identity_call((NextValueExpr *) node);
	get_func_signature(call->funcid, &types, &nargs);
	call->funcid = catalog_function(get_func_name(call->funcid), nargs, types, false);
	return node;
}

/* Lists the calls of stock sequence functions in an expression that has not been analyzed. */
static bool
find_raw_calls(Node *node, List **calls)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncCall))
	{
		char *schema;
		char *name;

		DeconstructQualifiedName(((FuncCall *) node)->funcname, &schema, &name);
		for (int i = 0; i < lengthof(stock_functions); i++)
			if (strcmp(name, stock_functions[i].name) == 0 &&
				(schema == NULL || strcmp(schema, "pg_catalog") == 0))
				*calls = list_append_unique_ptr(*calls, node);
	}
	return raw_expression_tree_walker(node, find_raw_calls, calls);
}

static void
find_calls_in_bound(const PartitionBoundSpec *bound, List **calls)
{
	if (bound != NULL)
		find_raw_calls(
			(Node *) list_make3(bound->listdatums, bound->lowerdatums, bound->upperdatums), calls);
}

/* The calls that a utility statement analyzes and evaluates without the planner. */
static List *
unplanned_calls(Node *statement)
{
	List *calls = NIL;
	ListCell *cell;

	if (statement == NULL)
		return NIL;
	switch (nodeTag(statement))
	{
		case T_ExplainStmt:
			return unplanned_calls(((ExplainStmt *) statement)->query);
		case T_CreateTableAsStmt:
			return unplanned_calls(((CreateTableAsStmt *) statement)->query);
		case T_Query:
			return unplanned_calls(((Query *) statement)->utilityStmt);
		case T_ExecuteStmt:
			find_raw_calls((Node *) ((ExecuteStmt *) statement)->params, &calls);
			break;
		case T_CopyStmt:
			find_raw_calls(((CopyStmt *) statement)->whereClause, &calls);
			break;
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			find_calls_in_bound(((CreateStmt *) statement)->partbound, &calls);
			break;
		case T_AlterTableStmt:
			foreach (cell, ((AlterTableStmt *) statement)->cmds)
			{
				AlterTableCmd *command = lfirst(cell);

				if (command->subtype == AT_AttachPartition)
					find_calls_in_bound(castNode(PartitionCmd, command->def)->bound, &calls);
			}
			break;
		default:
			break;
	}
	return calls;
}

PlannedStmt *
redirect_utility_calls(PlannedStmt *statement)
{
	Node *node = statement->utilityStmt;

	if (IsA(node, CallStmt) && has_redirected_call((Node *) ((CallStmt *) node)->funcexpr, NULL))
	{
		FuncExpr *call;

		statement = copyObject(statement);
		call = ((CallStmt *) statement->utilityStmt)->funcexpr;
		call->args = (List *) redirect_calls((Node *) call->args, NULL);
	}
	else if (unplanned_calls(node) != NIL)
	{
		ListCell *cell;

		statement = copyObject(statement);
		foreach (cell, unplanned_calls(statement->utilityStmt))
		{
			FuncCall *call = lfirst(cell);

			call->funcname = list_make2(makeString(CATALOG_SCHEMA), llast(call->funcname));
		}
	}
	else if (IsA(node, DiscardStmt) && (((DiscardStmt *) node)->target == DISCARD_SEQUENCES ||
										((DiscardStmt *) node)->target == DISCARD_ALL))
		sequences_discard();
	return statement;
}

static Oid
sequence_named_by(const FuncCall *call)
{
	Node *argument = linitial(call->args);

	while (IsA(argument, TypeCast))
		argument = ((TypeCast *) argument)->arg;
	if (!IsA(argument, A_Const) || !IsA(&((A_Const *) argument)->val, String))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("ALTER TABLE cannot use a sequence whose name is computed"),
				errhint("Write the name as a literal, or fill the column with UPDATE."));
	return DatumGetObjectId(
		DirectFunctionCall1(regclassin, CStringGetDatum(strVal(&((A_Const *) argument)->val))));
}

static bool
find_named_sequences(Node *node, List **relids)
{
	if (node == NULL)
		return false;
	if (IsA(node, Const) && ((Const *) node)->consttype == REGCLASSOID)
		*relids = lappend_oid(*relids, DatumGetObjectId(((Const *) node)->constvalue));
	if (IsA(node, FuncExpr))
		find_named_sequences((Node *) arguments_with_defaults((FuncExpr *) node), relids);
	return expression_tree_walker(node, find_named_sequences, relids);
}

/* Looks at the default arguments of every function that an unanalyzed call may mean. */
static bool
find_defaulted_sequences(Node *node, List **relids)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncCall))
		for (FuncCandidateList candidate = FuncnameGetCandidates(((FuncCall *) node)->funcname, -1,
																 NIL, false, false, false, true);
			 candidate != NULL; candidate = candidate->next)
		{
			Datum defaults;
			bool isnull;
			HeapTuple function = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(candidate->oid));

			if (function == NULL)
				continue;
			defaults = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proargdefaults, &isnull);
			if (!isnull)
				find_named_sequences(stringToNode(TextDatumGetCString(defaults)), relids);
		}
	return raw_expression_tree_walker(node, find_defaulted_sequences, relids);
}

/* The relations named in what ALTER TABLE evaluates for each row of a new or converted column. */
static List *
sequences_for_column(ColumnDef *column)
{
	Oid type = column->typeName ? LookupTypeNameOid(NULL, column->typeName, true) : InvalidOid;
	List *expressions = list_make1(column->raw_default);
	List *calls = NIL;
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, column->constraints)
		expressions = lappend(expressions, lfirst_node(Constraint, cell)->raw_expr);
	find_raw_calls((Node *) expressions, &calls);
	find_defaulted_sequences((Node *) expressions, &relids);
	foreach (cell, calls)
		if (lfirst_node(FuncCall, cell)->args != NIL)
			relids = lappend_oid(relids, sequence_named_by(lfirst(cell)));
	if (OidIsValid(type))
		find_named_sequences(get_typdefault(type), &relids);
	return relids;
}

static List *
sequences_for_alter(const AlterTableStmt *statement)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		Node *column = lfirst_node(AlterTableCmd, cell)->def;

		if (column != NULL && IsA(column, ColumnDef))
			relids = list_concat_unique_oid(relids, sequences_for_column((ColumnDef *) column));
	}
	return relids;
}

/* AFTER TRUNCATE triggers run when only this node has restarted the sequences. */
static List *
sequences_for_truncate(const TruncateStmt *statement)
{
	List *tables = NIL;
	List *referring;
	List *relids = NIL;
	bool has_triggers = false;
	ListCell *cell;

	foreach (cell, statement->relations)
		tables = list_append_unique_oid(tables, RangeVarGetRelid(lfirst(cell), NoLock, false));
	while (statement->behavior == DROP_CASCADE &&
		   (referring = heap_truncate_find_FKs(tables)) != NIL)
		tables = list_concat(tables, referring);

	foreach (cell, tables)
	{
		Relation rel = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (rel == NULL)
			continue;
		has_triggers |= rel->trigdesc && rel->trigdesc->trig_truncate_after_statement;
		relids = list_concat(relids, getOwnedSequences(lfirst_oid(cell)));
		relation_close(rel, AccessShareLock);
	}
	return has_triggers ? relids : NIL;
}

List *
borrow_sequences(Node *statement)
{
	List *borrowed = NIL;
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
		borrowed = sequences_for_alter((AlterTableStmt *) statement);
	else if (IsA(statement, TruncateStmt) && ((TruncateStmt *) statement)->restart_seqs &&
			 !XactReadOnly)
		borrowed = sequences_for_truncate((TruncateStmt *) statement);
	foreach (cell, borrowed)
		if (!sequence_is_shared(lfirst_oid(cell)))
			borrowed = foreach_delete_current(borrowed, cell);
	if (borrowed == NIL || other_nodes() == 0)
		return NIL;
	foreach (cell, borrowed)
	{
		ddl_lock_acquire();
		sequence_reclaim(lfirst_oid(cell));
	}
	return borrowed;
}

void
return_sequences(List *borrowed)
{
	ListCell *cell;

	foreach (cell, borrowed)
		if (sequence_is_shared(lfirst_oid(cell)))
			sequence_publish(lfirst_oid(cell), other_nodes());
}

void
sequence_calls_init(void)
{
	static const Redirection redirection = {stock_functions, lengthof(stock_functions),
											may_use_shared_sequence, shared_sequence_call};

	redirection_register(&redirection);
}
