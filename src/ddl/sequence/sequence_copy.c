/*
 * sequence_copy.c
 *	  COPY FROM into a table whose identity has a shared sequence.
 *
 * COPY prepares its defaults without the planner, so their calls are redirected
 * between its start and its first row.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/sequence.h"
#include "query/planner/planner.h"

static bool
defaults_use_shared_sequence(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped &&
			has_redirected_call(build_column_default(rel, i + 1), NULL))
			return true;
	return false;
}

/* What PostgreSQL's COPY refuses before it reads a row is left for it to refuse. */
static bool
copy_is_allowed(const CopyStmt *stmt, Relation rel)
{
	Oid file_role = stmt->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM : ROLE_PG_READ_SERVER_FILES;

	return (stmt->filename == NULL || has_privs_of_role(GetUserId(), file_role)) &&
		   (!XactReadOnly || rel->rd_islocaltemp) &&
		   check_enable_rls(RelationGetRelid(rel), InvalidOid, false) != RLS_ENABLED;
}

/* The filter runs before generated columns are computed. */
static void
check_copy_filter(Node *filter, Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	Bitmapset *used = NULL;

	pull_varattnos(filter, 1, &used);
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated &&
			(bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, used) ||
			 bms_is_member(-FirstLowInvalidHeapAttributeNumber, used)))
			ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
					errmsg("generated columns are not supported in COPY FROM WHERE conditions"),
					errdetail("Column \"%s\" is a generated column.",
							  NameStr(TupleDescAttr(desc, i)->attname)));
}

/* Checks the right to insert, and returns the WHERE clause as BeginCopyFrom() takes it. */
static Node *
analyze_copy(ParseState *parse, const CopyStmt *stmt, Relation rel)
{
	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(parse, rel, RowExclusiveLock, NULL, false, false);
	Bitmapset *columns = NULL;
	Node *filter;
	ListCell *cell;

	addNSItemToQuery(parse, item, false, true, true);
	filter =
		transformWhereClause(parse, copyObject(stmt->whereClause), EXPR_KIND_COPY_WHERE, "WHERE");
	assign_expr_collations(parse, filter);
	check_copy_filter(filter, rel);

	foreach (cell, CopyGetAttnums(RelationGetDescr(rel), rel, stmt->attlist))
		columns = bms_add_member(columns, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
	namespace_item_permissions(item)->requiredPerms = ACL_INSERT;
	namespace_item_permissions(item)->insertedCols = columns;
	check_parsed_permissions(parse);

	if (filter == NULL)
		return NULL;
	return (Node *) make_ands_implicit(expression_planner((Expr *) redirect_calls(filter, NULL)));
}

bool
copy_with_shared_sequences(CopyStmt *stmt, const char *text, QueryEnvironment *environment,
						   QueryCompletion *completion)
{
	ParseState *parse;
	CopyFromState copy;
	Relation rel;
	uint64 rows;

	rel = table_openrv(stmt->relation, RowExclusiveLock);
	if (!defaults_use_shared_sequence(rel) || !copy_is_allowed(stmt, rel))
	{
		table_close(rel, NoLock);
		return false;
	}

	parse = make_parsestate(NULL);
	parse->p_sourcetext = text;
	parse->p_queryEnv = environment;
	copy = BeginCopyFrom(parse, rel, analyze_copy(parse, stmt, rel), stmt->filename,
						 stmt->is_program, NULL, stmt->attlist, stmt->options);
	for (int i = 0; i < copy_default_count(copy); i++)
		if (copy->defexprs[i])
			copy->defexprs[i] =
				ExecInitExpr((Expr *) redirect_calls((Node *) copy->defexprs[i]->expr, NULL), NULL);
	rows = CopyFrom(copy);
	EndCopyFrom(copy);
	table_close(rel, NoLock);
	if (completion)
		SetQueryCompletion(completion, CMDTAG_COPY, rows);
	CommandCounterIncrement();
	return true;
}
