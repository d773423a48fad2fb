/*
 * table_foreign_keys.c
 *	  Puts off the validation of foreign keys until ALTER TABLE has reached the leaves.
 *
 * PostgreSQL validates a key with a query, at a point where this node's shells have their new
 * columns and indexes and no leaf has.  First it asks whether the user may run that query.  If
 * not, it scans the referring table, so we say no, and make the table look empty.  Afterwards the
 * key is validated in earnest.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "ddl/table/internal.h"

#define constraint_form(row) ((Form_pg_constraint) GETSTRUCT((HeapTuple) (row)))

/* No other caller asks without wanting an error.  The range table has the key's two ends. */
bool
foreign_keys_permit_query(List *range_table, bool raise_error)
{
	return raise_error || list_length(range_table) != 2 || !table_changes_are_of_alter_table() ||
		   !relation_is_distributed(linitial_node(RangeTblEntry, range_table)->relid) ||
		   !relation_is_distributed(lsecond_node(RangeTblEntry, range_table)->relid);
}

/* Only its memory context tells that scan from the one that rewrites the table. */
bool
foreign_keys_skip_scan(Oid relid)
{
	if (strcmp(CurrentMemoryContext->name, "validateForeignKeyConstraint") != 0 ||
		!table_changes_are_of_alter_table())
		return false;
	table_change_note(CHANGE_UNVALIDATED, relid, 0);
	return true;
}

/* A key to a partitioned table has a part for each of its partitions, which is not validated. */
static bool
is_valid_key(Form_pg_constraint key)
{
	HeapTuple whole = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(key->conparentid));

	return key->contype == CONSTRAINT_FOREIGN && key->convalidated &&
		   (whole == NULL || constraint_form(whole)->confrelid == key->confrelid);
}

/* Adds a table's keys that have become valid since that command. */
static List *
add_new_keys(List *keys, Oid from, CommandId since)
{
	Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData by_table;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&by_table, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(from));
	scan =
		systable_beginscan(constraints, ConstraintRelidTypidNameIndexId, true, NULL, 1, &by_table);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		if (is_valid_key(constraint_form(row)) &&
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
			HeapTupleHeaderGetCmin(row->t_data) >= since)
			keys = list_append_unique_oid(keys, constraint_form(row)->oid);
	systable_endscan(scan);
	table_close(constraints, AccessShareLock);
	return keys;
}

List *
foreign_keys_postponed(List *changes, CommandId since)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, changes)
	{
		const TableChange *change = lfirst(cell);

		if (change->kind == CHANGE_UNVALIDATED)
			keys = add_new_keys(keys, change->relid, since);
	}
	return keys;
}

static Form_pg_constraint
mark_unvalidated(Oid constraint)
{
	Relation constraints = table_open(ConstraintRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for constraint %u", constraint);
	constraint_form(row)->convalidated = false;
	CatalogTupleUpdate(constraints, &row->t_self, row);
	table_close(constraints, RowExclusiveLock);
	CommandCounterIncrement();
	return constraint_form(row);
}

/* As the owner of the referring table, which may not be the one that was altered. */
void
foreign_key_validate(Oid constraint)
{
	Form_pg_constraint key = mark_unvalidated(constraint);
	HeapTuple table = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(key->conrelid));
	AlterTableCmd *command = makeNode(AlterTableCmd);
	int context;
	Oid user;

	command->subtype = AT_ValidateConstraint;
	command->name = NameStr(key->conname);

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(((Form_pg_class) GETSTRUCT(table))->relowner,
						   context | SECURITY_LOCAL_USERID_CHANGE);
	EventTriggerInhibitCommandCollection();
	AlterTableInternal(key->conrelid, list_make1(command), true);
	EventTriggerUndoInhibitCommandCollection();
	SetUserIdAndSecContext(user, context);
	CommandCounterIncrement();
}
