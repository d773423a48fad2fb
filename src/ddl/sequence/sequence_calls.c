/*
 * sequence_calls.c
 *	  The uses of a shared sequence that call no function which sequence.c stands in for.
 *
 * PostgreSQL draws an identity by a kind of expression of its own, so plans get a call
 * of our function in its place.  TRUNCATE and ALTER TABLE restart sequences by themselves.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/internal.h"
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
	static const Redirection redirection = {NULL, 0, is_shared_identity, identity_call};

	redirection_register(&redirection);
}
