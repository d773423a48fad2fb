/*
 * dialect.c
 *	  Names from other databases that PostgreSQL parses, but would not find.
 *
 * A name is replaced only if nothing has it, so a statement that would have
 * worked keeps its meaning.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"

#include "base/catalog/catalog.h"
#include "ddl/statement/internal.h"
#include "ddl/table/table.h"

typedef struct TypeAlias
{
	const char *foreign;
	char *builtin;
} TypeAlias;

static const TypeAlias type_aliases[] = {
	{"tinyint", "int2"},  {"byte", "int2"},		  {"short", "int2"},		 {"long", "int8"},
	{"double", "float8"}, {"string", "text"},	  {"clob", "text"},			 {"binary", "bytea"},
	{"blob", "bytea"},	  {"varbinary", "bytea"}, {"datetime", "timestamp"},
};

static bool
is_bare_name(List *names, const char *name)
{
	return list_length(names) == 1 && IsA(linitial(names), String) &&
		   strcmp(strVal(linitial(names)), name) == 0;
}

static void
adapt_type(TypeName *type)
{
	for (size_t i = 0; i < lengthof(type_aliases); i++)
	{
		const TypeAlias *alias = &type_aliases[i];

		if (is_bare_name(type->names, alias->foreign) &&
			!OidIsValid(TypenameGetTypid(alias->foreign)))
		{
			type->names = SystemFuncName(alias->builtin);
			type->typmods = NIL;
		}
	}
}

/* Ignite 3 has one function for defaults, and calls it with or without parentheses. */
static bool
is_rand_uuid(const Node *expression)
{
	const FuncCall *call = (const FuncCall *) expression;

	if (IsA(expression, ColumnRef))
		return is_bare_name(((const ColumnRef *) expression)->fields, "rand_uuid");
	return IsA(expression, FuncCall) && is_bare_name(call->funcname, "rand_uuid") &&
		   call->args == NIL &&
		   FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true) == NULL;
}

static void
adapt_column(Node *element)
{
	ColumnDef *column = (ColumnDef *) element;
	ListCell *cell;

	if (!element || !IsA(element, ColumnDef) || !column->typeName)
		return;
	adapt_type(column->typeName);
	foreach (cell, column->constraints)
	{
		Constraint *constraint = lfirst(cell);

		if (constraint->contype == CONSTR_DEFAULT && constraint->raw_expr &&
			is_rand_uuid(constraint->raw_expr))
			constraint->raw_expr = (Node *) makeFuncCall(SystemFuncName("gen_random_uuid"), NIL,
														 COERCE_EXPLICIT_CALL, -1);
	}
}

static bool
is_missing_method(const char *method, const char *name)
{
	return method && strcmp(method, name) == 0 && !OidIsValid(get_am_oid(name, true));
}

/* SnappyData's USING ROW, when no OPTIONS follow it, makes a replicated table. */
static PlannedStmt *
adapt_row_table(PlannedStmt *statement)
{
	DefElem *replicated = makeDefElemExtended(EXTENSION_NAME, "replicas",
											  (Node *) makeString("all"), DEFELEM_UNSPEC, -1);

	statement = copyObject(statement);
	if (IsA(statement->utilityStmt, CreateStmt))
	{
		CreateStmt *create = (CreateStmt *) statement->utilityStmt;

		create->accessMethod = NULL;
		create->options = lappend(create->options, replicated);
	}
	else
	{
		IntoClause *into = castNode(CreateTableAsStmt, statement->utilityStmt)->into;

		into->accessMethod = NULL;
		into->options = lappend(into->options, replicated);
	}
	return statement;
}

static const char *
table_method(const Node *statement)
{
	if (IsA(statement, CreateStmt))
		return ((const CreateStmt *) statement)->accessMethod;
	if (IsA(statement, CreateTableAsStmt) &&
		((const CreateTableAsStmt *) statement)->objtype == OBJECT_TABLE)
		return ((const CreateTableAsStmt *) statement)->into->accessMethod;
	return NULL;
}

/* PostgreSQL's hash indexes have only one column. */
static bool
needs_btree(const IndexStmt *index)
{
	return is_missing_method(index->accessMethod, "sorted") ||
		   (strcmp(index->accessMethod, "hash") == 0 && list_length(index->indexParams) > 1);
}

static bool
is_distributed(const RangeVar *table)
{
	Oid relid = table ? RangeVarGetRelid(table, NoLock, true) : InvalidOid;

	return OidIsValid(relid) && placed_table(relid) != NULL;
}

PlannedStmt *
dialect_adapt(PlannedStmt *statement)
{
	Node *tree;
	ListCell *cell;

	if (is_missing_method(table_method(statement->utilityStmt), "row"))
		statement = adapt_row_table(statement);

	tree = statement->utilityStmt;
	if (IsA(tree, CreateStmt) && new_table_is_wanted(tree))
	{
		statement = copyObject(statement);
		foreach (cell, ((CreateStmt *) statement->utilityStmt)->tableElts)
			adapt_column(lfirst(cell));
	}
	else if (IsA(tree, AlterTableStmt) && is_distributed(((AlterTableStmt *) tree)->relation))
	{
		statement = copyObject(statement);
		foreach (cell, ((AlterTableStmt *) statement->utilityStmt)->cmds)
			adapt_column(lfirst_node(AlterTableCmd, cell)->def);
	}
	else if (IsA(tree, IndexStmt) && needs_btree((IndexStmt *) tree) &&
			 is_distributed(((IndexStmt *) tree)->relation))
	{
		statement = copyObject(statement);
		((IndexStmt *) statement->utilityStmt)->accessMethod = DEFAULT_INDEX_TYPE;
	}
	return statement;
}
