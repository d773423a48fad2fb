/*
 * utility.c
 *	  Propagates utility statements to the other nodes.
 *
 * A statement runs here first, which checks the user's rights and the true
 * rows.  Only then, and only if it concerned shared objects, do the other
 * nodes hear of it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/sequence.h"
#include "ddl/share/share.h"
#include "ddl/statement/internal.h"
#include "ddl/table/table.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

/* One object of a DROP, as it was before. */
typedef struct Doomed
{
	ObjectAddress *whole;
	const char *keyword;
	char *identity;
} Doomed;

static const char *const lock_mode_names[] = {
	[ShareUpdateExclusiveLock] = "SHARE UPDATE EXCLUSIVE",
	[ShareLock] = "SHARE",
	[ShareRowExclusiveLock] = "SHARE ROW EXCLUSIVE",
	[ExclusiveLock] = "EXCLUSIVE",
	[AccessExclusiveLock] = "ACCESS EXCLUSIVE",
};

/* While CREATE SCHEMA runs: its tables, which are distributed once they have their indexes. */
static List **schema_tables;

static void
run_stock(const UtilityCall *call)
{
	shell_toast_prepare(call->statement->utilityStmt);
	utility_call_continue(call);
}

static void
run_recorded(const UtilityCall *call, Changes *changes, List **tables, List *borrowed)
{
	Changes *outer = changes_record(changes);
	List *outer_borrowed = sequences_set_borrowed(borrowed);
	List **outer_tables = schema_tables;

	PG_TRY();
	{
		schema_tables = IsA(call->statement->utilityStmt, CreateSchemaStmt) ? tables : NULL;
		run_stock(call);
	}
	PG_FINALLY();
	{
		changes_record(outer);
		sequences_set_borrowed(outer_borrowed);
		schema_tables = outer_tables;
	}
	PG_END_TRY();
	CommandCounterIncrement();
}

static void
run_copy_from(void *arg)
{
	UtilityCall *call = arg;

	if (!copy_with_shared_sequences((CopyStmt *) call->statement->utilityStmt, call->text,
									call->environment, call->completion))
		run_stock(call);
}

static void
run_on_this_node(UtilityCall *call)
{
	TableDdl *table_ddl = table_ddl_before(&call->statement, call->context);
	Node *statement = call->statement->utilityStmt;

	config_tables_before_utility(statement);
	if (IsA(statement, CopyStmt) && ((CopyStmt *) statement)->is_from)
		copy_from_run(run_copy_from, call);
	else
		run_stock(call);
	table_ddl_after(table_ddl);
	config_tables_after(statement);
	if (schema_tables && call->context == PROCESS_UTILITY_SUBCOMMAND)
		*schema_tables = lappend(*schema_tables, table_ddl);
	else
		table_ddl_finish(table_ddl);
}

static List *
only_shared(List *objects)
{
	List *shared = NIL;
	ListCell *cell;

	foreach (cell, objects)
		if (whole_is_shared(object_whole(lfirst(cell))))
			shared = lappend(shared, lfirst(cell));
	return shared;
}

static bool
concerns_cluster(const Subjects *subjects)
{
	return subjects->always || only_shared(subjects->objects) != NIL;
}

static char *
statement_text(const UtilityCall *call)
{
	const char *start = call->text + Max(call->statement->stmt_location, 0);

	return call->statement->stmt_len > 0 ? pnstrdup(start, call->statement->stmt_len)
										 : pstrdup(start);
}

/* The shared wholes that a statement has changed, and that still exist. */
static List *
changed_wholes(const Subjects *subjects, const Changes *changes)
{
	List *objects =
		list_concat(list_concat_copy(subjects->objects, changes->altered), changes->created);
	List *wholes = NIL;
	ListCell *cell;

	/* A column that a subtable has already is merged, of which PostgreSQL tells nothing. */
	foreach (cell, OidIsValid(subjects->gets_column) ? with_subtables(subjects->gets_column) : NIL)
		objects = lappend(objects, object_make(RelationRelationId, lfirst_oid(cell)));

	foreach (cell, objects)
	{
		ObjectAddress *whole = object_whole(lfirst(cell));

		if (!object_listed(wholes, whole) && object_exists(whole) && whole_is_shared(whole))
			wholes = lappend(wholes, whole);
	}
	return wholes;
}

static void
propagate_text(const char *sql, const Subjects *subjects, const Changes *changes)
{
	List *sequences = changes_new_sequences(changes);
	List *wholes = changed_wholes(subjects, changes);
	ListCell *cell;

	/* A table may have been distributed while the statement waited for it. */
	if (!concerns_cluster(subjects) && changes->dropped_shared == NIL)
		return;

	ddl_lock_acquire();
	foreach (cell, wholes)
		if (!share_new_needs(lfirst(cell), sequences))
			return;
	propagate_sql(sql, list_concat(wholes, sequences));
	foreach (cell, sequences)
	{
		mark_shared(lfirst(cell), 0);
		sequence_publish(((ObjectAddress *) lfirst(cell))->objectId, other_nodes());
	}
}

static List *
note_doomed(List *objects)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, objects)
	{
		Doomed *doomed = palloc(sizeof(Doomed));

		doomed->whole = object_whole(lfirst(cell));
		doomed->keyword = object_keyword(lfirst(cell));
		doomed->identity = object_identity(lfirst(cell));
		result = lappend(result, doomed);
	}
	return result;
}

/* Written anew, so that no other node takes a name for a local object of its own. */
static void
propagate_drop(Node *statement, List *doomed_objects, const Changes *changes)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach (cell, doomed_objects)
	{
		Doomed *doomed = lfirst(cell);

		if (!object_listed(changes->dropped_shared, doomed->whole) &&
			!whole_is_shared(doomed->whole))
			continue;
		if (sql->len == 0)
			appendStringInfo(sql, "DROP %s %s", doomed->keyword, doomed->identity);
		else
			appendStringInfo(sql, ", %s", doomed->identity);
	}
	if (sql->len == 0)
		return;
	if (IsA(statement, DropStmt) && ((DropStmt *) statement)->behavior == DROP_CASCADE)
		appendStringInfoString(sql, " CASCADE");
	ddl_lock_acquire();
	propagate_sql(sql->data, NIL);
}

static void
propagate_restarts(const Changes *changes)
{
	ListCell *table;

	foreach (table, only_shared(changes->truncated))
	{
		ListCell *cell;

		foreach (cell, only_shared(object_companions(lfirst(table))))
			propagate_sql(psprintf("ALTER %s RESTART", object_reference(lfirst(cell))), NIL);
	}
}

/*
 * The name may have changed hands before PostgreSQL looked it up, or since.  So both the view that
 * we locked and the one that has the name now may be the refreshed one, the latter only if
 * PostgreSQL has locked it.  Publishing the other as well does no harm.
 */
static void
propagate_refresh(RefreshMatViewStmt *statement, Oid locked)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, OidIsValid(locked));
	LOCKTAG tag;

	if (OidIsValid(locked))
		matview_publish(locked, statement->concurrent);

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	if (relid != locked && get_rel_relkind(relid) == RELKIND_MATVIEW &&
		object_is_shared(RelationRelationId, relid) &&
		lock_is_held(&tag, statement->concurrent ? ExclusiveLock : AccessExclusiveLock))
	{
		ddl_lock_acquire();
		matview_publish(relid, statement->concurrent);
	}
}

/* Takes the DDL lock, if it will be needed, before the statement takes any other. */
static Subjects *
prepare_subjects(Node *statement, Subjects *subjects)
{
	ListCell *cell;

	/* PostgreSQL is about to refuse the statement. */
	if (XactReadOnly)
		return subjects;
	if (subjects->propagation == PROPAGATE_NEW_OBJECTS && !subjects->looks_local &&
		versions_match())
		ddl_lock_acquire_if_possible();
	if (!concerns_cluster(subjects))
		return subjects;

	ddl_lock_acquire();
	subjects = statement_subjects(statement);
	matviews_outwait_refreshes(statement, subjects->objects);
	lock_tables_ahead(statement, subjects->objects);
	foreach (cell, subjects->mentioned)
		share_object(lfirst(cell));
	return subjects;
}

static void
run_and_propagate(UtilityCall *call, Subjects *subjects)
{
	Node *statement = call->statement->utilityStmt;
	char *sql = statement_text(call);
	Changes changes = {.context = CurrentMemoryContext};
	List *doomed = NIL;
	List *tables = NIL;
	List *reconfigured = NIL;
	Oid locked_view = InvalidOid;
	List *borrowed;
	TableDdl *table_ddl;
	ListCell *cell;

	if (subjects->propagation != PROPAGATE_ROWS)
		subjects = prepare_subjects(statement, subjects);
	else if (concerns_cluster(subjects) && !XactReadOnly)
		locked_view = matview_lock((RefreshMatViewStmt *) statement);
	if (subjects->propagation == PROPAGATE_DROP)
		doomed = note_doomed(subjects->objects);
	if ((IsA(statement, AlterExtensionStmt) || IsA(statement, AlterTableStmt)) && !XactReadOnly)
		reconfigured = only_shared(subjects->objects);
	foreach (cell, reconfigured)
		config_tables_check_copy(object_whole(lfirst(cell)));
	borrowed = borrow_sequences(statement);

	table_ddl = table_ddl_before(&call->statement, call->context);
	config_tables_before_utility(statement);
	run_recorded(call, &changes, &tables, borrowed);
	config_tables_after(statement);

	/* The statement may have dropped this extension. */
	if (!catalog_ready())
		return;
	table_ddl_after(table_ddl);

	/* First, since a rollback undoes a restart but not the return of a sequence. */
	if (subjects->propagation == PROPAGATE_RESTART)
		propagate_restarts(&changes);
	else if (subjects->propagation == PROPAGATE_TEXT)
		propagate_text(text_to_propagate(statement, sql), subjects, &changes);
	return_sequences(borrowed);

	/* Each node has run the script or evaluated the default by itself. */
	foreach (cell, reconfigured)
		config_tables_copy(object_whole(lfirst(cell)), other_nodes());

	if (subjects->propagation == PROPAGATE_NEW_OBJECTS)
		share_new_objects(changes.created, subjects->replaces);
	else if (subjects->propagation == PROPAGATE_DROP)
		propagate_drop(statement, doomed, &changes);
	else if (subjects->propagation == PROPAGATE_ROWS)
		propagate_refresh((RefreshMatViewStmt *) statement, locked_view);
	else if (subjects->propagation == PROPAGATE_PRIVILEGES && concerns_cluster(subjects))
		share_privileges(only_shared(subjects->objects));

	foreach (cell, lappend(tables, table_ddl))
		table_ddl_finish(lfirst(cell));
}

/* Node by node in one order, so that two sessions that lock a table do not deadlock. */
static void
lock_everywhere(UtilityCall *call, List *tables)
{
	LockStmt *stmt = (LockStmt *) call->statement->utilityStmt;
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	RequireTransactionBlock(call->context == PROCESS_UTILITY_TOPLEVEL, "LOCK TABLE");
	foreach (cell, tables)
		appendStringInfo(sql, "%s %s", sql->len == 0 ? "LOCK" : ",",
						 getObjectIdentity(lfirst(cell), false));
	appendStringInfo(sql, " IN %s MODE%s", lock_mode_names[stmt->mode],
					 stmt->nowait ? " NOWAIT" : "");

	require_all_nodes("Locking a distributed table");
	foreach_node_id (node, cluster_get()->nodes)
		if (node == cluster_get()->self)
			run_on_this_node(call);
		else
			propagate_lock(sql->data, node);
}

/* What happens inside a statement happens again wherever that is propagated to. */
static bool
is_inside_statement(const UtilityCall *call)
{
	Node *node = call->statement->utilityStmt;

	if (creating_extension || replaying())
		return true;

	/* But a GRANT in CREATE SCHEMA may name objects outside the schema. */
	return call->context == PROCESS_UTILITY_SUBCOMMAND &&
		   !(IsA(node, GrantStmt) && ((GrantStmt *) node)->targtype == ACL_TARGET_OBJECT);
}

void
ddl_utility(UtilityCall *call)
{
	PlannedStmt *statement = call->statement;
	Subjects *subjects;

	/* Transaction control may come in a failed transaction, which cannot read the catalog. */
	if (IsA(statement->utilityStmt, TransactionStmt) || building() || !catalog_ready())
	{
		run_stock(call);
		return;
	}
	statement = dialect_adapt(statement);
	call->statement = redirect_utility_calls(statement);

	if (is_inside_statement(call))
	{
		run_on_this_node(call);
		return;
	}

	if (concurrent_index_run(statement->utilityStmt, call->text, call->context) ||
		concurrent_detach_run(statement->utilityStmt, call->context))
		return;
	subjects = statement_subjects(statement->utilityStmt);
	if (subjects->propagation == PROPAGATE_NOTHING)
	{
		lock_tables_ahead(statement->utilityStmt, subjects->objects);
		run_on_this_node(call);
	}
	else if (serving_link())
	{
		if (concerns_cluster(subjects))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot change a shared object while working for another node"),
					errhint("Run the statement in the session itself."));
		run_on_this_node(call);
	}
	else if (subjects->propagation != PROPAGATE_LOCK)
		run_and_propagate(call, subjects);
	else if (concerns_cluster(subjects) && !RecoveryInProgress())
		lock_everywhere(call, only_shared(subjects->objects));
	else
		run_on_this_node(call);
}
