/*
 * table_foreign_keys.c
 *	  Puts off the validation of foreign keys until ALTER TABLE has reached the leaves.
 *
 * PostgreSQL validates a key with a query, at a point where this node's shell
 * has its new columns and no leaf has.  It skips that for a key that it has to
 * remake if that is NOT VALID, so all of the table's keys are so meanwhile.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"

struct PostponedKeys
{
	const AlterTableStmt *statement;
	Oid relid;
	int ncolumns;
	List *valid;	   /* rows of pg_constraint, as they were */
	List *to_validate; /* names of the keys that the statement validates */
};

#define constraint_form(row) ((Form_pg_constraint) GETSTRUCT((HeapTuple) (row)))

static Form_pg_constraint
constraint_of(Oid constraint)
{
	return constraint_form(SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint)));
}

/* The valid foreign keys from and to a table, as rows of pg_constraint, oldest first. */
static List *
valid_keys(Oid relid)
{
	Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(constraints, ConstraintOidIndexId, true, NULL, 0, NULL);
	List *keys = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_constraint key = constraint_form(row);

		if (key->contype == CONSTRAINT_FOREIGN && key->convalidated &&
			(key->conrelid == relid || key->confrelid == relid))
			keys = lappend(keys, heap_copytuple(row));
	}
	systable_endscan(scan);
	table_close(constraints, AccessShareLock);
	return keys;
}

static void
set_validated(Oid constraint, bool validated)
{
	Relation constraints = table_open(ConstraintRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for constraint %u", constraint);
	constraint_form(row)->convalidated = validated;
	CatalogTupleUpdate(constraints, &row->t_self, row);
	table_close(constraints, RowExclusiveLock);
	CommandCounterIncrement();
}

static bool
changes_rows(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if (type == AT_AddColumn || type == AT_AlterColumnType || type == AT_DropColumn ||
			is_set_expression(type))
			return true;
	}
	return false;
}

static void
skip_validation(List *constraints)
{
	ListCell *cell;

	foreach (cell, constraints)
		if (lfirst_node(Constraint, cell)->contype == CONSTR_FOREIGN)
			lfirst_node(Constraint, cell)->skip_validation = true;
}

static void
skip_new_keys(AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AddConstraint)
			skip_validation(list_make1(command->def));
		else if (command->subtype == AT_AddColumn)
			skip_validation(castNode(ColumnDef, command->def)->constraints);
	}
}

/* The constraint of this name that the statement adds, or NULL. */
static const Constraint *
added_constraint(const AlterTableStmt *statement, const char *name)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);
		const Constraint *constraint = (const Constraint *) command->def;

		if (command->subtype == AT_AddConstraint && constraint->conname &&
			strcmp(constraint->conname, name) == 0)
			return constraint;
	}
	return NULL;
}

static bool
names_foreign_key(const PostponedKeys *postponed, const char *name)
{
	const Constraint *added = added_constraint(postponed->statement, name);
	Oid existing = get_relation_constraint_oid(postponed->relid, name, true);

	if (added)
		return added->contype == CONSTR_FOREIGN;
	return OidIsValid(existing) && constraint_of(existing)->contype == CONSTRAINT_FOREIGN;
}

static void
take_validations(PostponedKeys *postponed, AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype != AT_ValidateConstraint ||
			!names_foreign_key(postponed, command->name))
			continue;
		postponed->to_validate = lappend(postponed->to_validate, command->name);
		statement->cmds = foreach_delete_current(statement->cmds, cell);
	}
}

PostponedKeys *
foreign_keys_postpone(PlannedStmt **statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) (*statement)->utilityStmt;
	PostponedKeys *postponed;
	Relation shell;
	ListCell *cell;

	if (!IsA(alter, AlterTableStmt) || !changes_rows(alter) ||
		!dist_table(RangeVarGetRelid(alter->relation, NoLock, true)))
		return NULL;

	ddl_lock_acquire();
	shell = try_table_open(AlterTableLookupRelation(alter, AccessExclusiveLock), NoLock);
	if (!shell)
		return NULL;
	postponed = palloc0(sizeof(PostponedKeys));
	postponed->statement = alter;
	postponed->relid = RelationGetRelid(shell);
	postponed->ncolumns = RelationGetNumberOfAttributes(shell);
	postponed->valid = valid_keys(postponed->relid);
	table_close(shell, NoLock);

	foreach (cell, postponed->valid)
		set_validated(constraint_form(lfirst(cell))->oid, false);
	*statement = copyObject(*statement);
	skip_new_keys((AlterTableStmt *) (*statement)->utilityStmt);
	take_validations(postponed, (AlterTableStmt *) (*statement)->utilityStmt);
	return postponed;
}

static bool
was_valid(const PostponedKeys *postponed, Oid constraint)
{
	ListCell *cell;

	foreach (cell, postponed->valid)
		if (constraint_form(lfirst(cell))->oid == constraint)
			return true;
	return false;
}

/* Whether the statement itself drops a constraint, and so may have made another of its name. */
static bool
drops_constraint(const AlterTableStmt *statement, const char *name)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DropConstraint && strcmp(command->name, name) == 0)
			return true;
	}
	return false;
}

void
foreign_keys_restore(const PostponedKeys *postponed)
{
	ListCell *cell;

	foreach (cell, postponed->valid)
	{
		Form_pg_constraint old = constraint_form(lfirst(cell));
		Oid constraint = get_relation_constraint_oid(old->conrelid, NameStr(old->conname), true);

		if (!OidIsValid(constraint) || !constraint_is_enforced(constraint_of(constraint)))
			continue;
		if (old->conrelid != postponed->relid ||
			!(drops_constraint(postponed->statement, NameStr(old->conname)) ||
			  added_constraint(postponed->statement, NameStr(old->conname))))
			set_validated(constraint, true);
	}

	/* Like new keys, these count as valid until foreign_keys_validate() checks them. */
	foreach (cell, postponed->to_validate)
		set_validated(get_relation_constraint_oid(postponed->relid, lfirst(cell), false), true);
}

/* ADD COLUMN ... REFERENCES reads no rows unless the column has a default. */
static bool
is_all_null(const PostponedKeys *postponed, HeapTuple key)
{
	bool isnull;
	ArrayType *columns =
		DatumGetArrayTypeP(SysCacheGetAttr(CONSTROID, key, Anum_pg_constraint_conkey, &isnull));
	AttrNumber attnum = *(int16 *) ARR_DATA_PTR(columns);

	return constraint_form(key)->conrelid == postponed->relid && ARR_DIMS(columns)[0] == 1 &&
		   attnum > postponed->ncolumns &&
		   !((Form_pg_attribute) GETSTRUCT(SearchSysCacheCopyAttNum(postponed->relid, attnum)))
				->atthasmissing;
}

/* As the owner of the referring table, which may not be the one that was altered. */
static void
validate(Form_pg_constraint key)
{
	HeapTuple table = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(key->conrelid));
	AlterTableCmd *command = makeNode(AlterTableCmd);
	int context;
	Oid user;

	command->subtype = AT_ValidateConstraint;
	command->name = NameStr(key->conname);
	set_validated(key->oid, false);

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(((Form_pg_class) GETSTRUCT(table))->relowner,
						   context | SECURITY_LOCAL_USERID_CHANGE);
	EventTriggerInhibitCommandCollection();
	AlterTableInternal(key->conrelid, list_make1(command), true);
	EventTriggerUndoInhibitCommandCollection();
	SetUserIdAndSecContext(user, context);
	CommandCounterIncrement();
}

void
foreign_keys_validate(const PostponedKeys *postponed, bool rewritten)
{
	ListCell *cell;

	foreach (cell, valid_keys(postponed->relid))
		if (!was_valid(postponed, constraint_form(lfirst(cell))->oid) &&
			(rewritten || !is_all_null(postponed, lfirst(cell))))
			validate(constraint_form(lfirst(cell)));
}
