/*
 * sequence_calls.c
 *	  The uses of a shared sequence that call no function which sequence.c stands in for.
 *
 * PostgreSQL draws an identity by a NextValueExpr, whose code calls nextval_internal() directly.
 * So plans get a call of our function in its place.  COPY prepares its defaults without the
 * planner, so they are replaced between its start and its first row.  TRUNCATE and ALTER TABLE
 * restart sequences by themselves.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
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
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/internal.h"
#include "ddl/sequence/sequence.h"
#include "query/planner/planner.h"

static bool
is_shared_identity(const Node *node)
{
	return IsA(node, NextValueExpr) && sequence_is_shared(((const NextValueExpr *) node)->seqid);
}

static Node *
identity_call(Node *node)
{
	const NextValueExpr *identity = (NextValueExpr *) node;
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
	else if (IsA(node, DiscardStmt) && (((DiscardStmt *) node)->target == DISCARD_SEQUENCES ||
										((DiscardStmt *) node)->target == DISCARD_ALL))
		sequences_discard();
	return statement;
}

/* AFTER TRUNCATE triggers run when only this node has restarted the sequences. */
static List *
sequences_for_truncate(const TruncateStmt *statement)
{
	List *tables = NIL;
	List *relids = NIL;
	bool has_triggers = false;
	ListCell *cell;

	foreach (cell, statement->relations)
		tables = list_append_unique_oid(tables, RangeVarGetRelid(lfirst(cell), NoLock, false));
	tables = with_truncate_cascade(tables, statement);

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

/* An identity is altered on this node first, and the statement may go on to draw from it. */
static List *
sequences_for_alter(const AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	bool alters_identity = false;
	bool evaluates = false;
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		alters_identity |= type == AT_SetIdentity;
		evaluates |= type == AT_AddColumn || type == AT_AlterColumnType;
	}
	return alters_identity && evaluates && OidIsValid(relid) && owns_relation(relid, GetUserId())
			   ? getOwnedSequences(relid)
			   : NIL;
}

List *
borrow_sequences(Node *statement)
{
	List *borrowed = NIL;
	ListCell *cell;

	if (XactReadOnly)
		return NIL;
	if (IsA(statement, AlterTableStmt))
		borrowed = sequences_for_alter((AlterTableStmt *) statement);
	else if (IsA(statement, TruncateStmt) && ((TruncateStmt *) statement)->restart_seqs)
		borrowed = sequences_for_truncate((TruncateStmt *) statement);
	foreach (cell, borrowed)
		if (!sequence_is_shared(lfirst_oid(cell)))
			borrowed = foreach_delete_current(borrowed, cell);
	if (borrowed == NIL || other_nodes() == 0)
		return NIL;
	ddl_lock_acquire();
	foreach (cell, borrowed)
		sequence_reclaim(lfirst_oid(cell));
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
	static const Redirection redirection = {NULL, 0, is_shared_identity, identity_call};

	redirection_register(&redirection);
}

/* COPY FROM */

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
