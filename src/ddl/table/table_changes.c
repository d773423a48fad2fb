/*
 * table_changes.c
 *	  Notes what statements do to tables, by whatever cascade.
 *
 * The hook runs in the middle of a change, when the catalogs still show the
 * old state.  So it takes notes, and refuses only what is wrong in any case.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/table/internal.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"

/* In TopTransactionContext. */
static List *changes;

TableChange *
table_change_note(ChangeKind kind, Oid relid, int attnum)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	TableChange *change = palloc0(sizeof(TableChange));

	change->kind = kind;
	change->relid = relid;
	change->attnum = attnum;
	change->subtransaction = GetCurrentSubTransactionId();
	changes = lappend(changes, change);
	MemoryContextSwitchTo(caller);
	return change;
}

static void
note_altered(Oid relid, int attnum)
{
	TableChange *change;
	int32 typmod;

	if (get_rel_relkind(relid) == RELKIND_INDEX)
	{
		relid = IndexGetRelation(relid, true);
		attnum = 0;
	}
	if (!relation_is_shell(relid))
		return;
	change = table_change_note(CHANGE_ALTERED, relid, attnum);
	if (attnum > 0 && OidIsValid(get_atttype(relid, attnum)))
		get_atttypetypmodcoll(relid, attnum, &change->old_type, &typmod, &change->old_collation);
}

/* A rewrite ends by dropping a transient table, which has the old storage by then. */
static Oid
table_being_rewritten(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return ((Form_pg_class) GETSTRUCT(row))->relrewrite;
}

static void
note_dropped(Oid relid, int attnum)
{
	if (!relation_is_distributed(relid))
		return;
	if (OidIsValid(table_being_rewritten(relid)))
		table_change_note(CHANGE_REWRITTEN, table_being_rewritten(relid), 0);
	else
		table_change_note(CHANGE_DROPPED, relid, attnum);
}

/* Any of our relations, since other hooks rely on them all.  An update may drop some. */
static bool
goes_with_extension(Oid relid)
{
	return !creating_extension && get_rel_namespace(relid) == catalog_namespace() &&
		   OidIsValid(getExtensionOfObject(RelationRelationId, relid));
}

/* CASCADE would drop this node's leaves, and with them rows that the other nodes rely on. */
static void
refuse_losing_catalog(void)
{
	if (table_rows_all() != NIL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop extension %s while there are distributed tables", EXTENSION_NAME),
			errhint("Drop them, or make them local with colocate.undistribute()."));
}

/* Tools that reset a database between tests empty every table that they find. */
static void
refuse_truncating_catalog(Oid relid)
{
	if (get_rel_namespace(relid) == catalog_namespace())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot truncate \"%s\", which is part of the cluster's catalog",
					   get_rel_name(relid)),
				errhint("Leave out the tables of schema \"%s\".", CATALOG_SCHEMA));
}

void
table_changes_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid, void *arg)
{
	if (classid == NamespaceRelationId && access == OAT_DROP && catalog_ready() &&
		!schema_is_hidden(objid))
		leaf_schemas_drop(objid);
	if ((classid != RelationRelationId && classid != InheritsRelationId) ||
		objid < FirstNormalObjectId || serving_link() || !catalog_ready())
		return;

	if (classid == InheritsRelationId)
		table_change_note(CHANGE_INHERITED, objid, 0);
	else if (access == OAT_POST_CREATE && (subid == 0 || relation_is_shell(objid)))
		table_change_note(CHANGE_CREATED, objid, subid);
	else if (access == OAT_POST_ALTER)
		note_altered(objid, subid);
	else if (access == OAT_TRUNCATE)
		refuse_truncating_catalog(objid);
	else if (access == OAT_DROP && goes_with_extension(objid))
		refuse_losing_catalog();
	else if (access == OAT_DROP)
		note_dropped(objid, subid);
}

static bool
changes_shape(const TableChange *change)
{
	if (change->kind == CHANGE_ALTERED)
		return change->attnum > 0 && get_atttype(change->relid, change->attnum) != change->old_type;
	return change->kind == CHANGE_REWRITTEN || change->attnum > 0;
}

/* Until a statement has reached the leaves, they do not hold what the shell describes. */
static void
refuse_if_half_altered(Oid relid)
{
	ListCell *cell;

	foreach (cell, changes)
		if (((TableChange *) lfirst(cell))->relid == relid && changes_shape(lfirst(cell)))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use distributed table \"%s\" while its columns are being changed",
					   get_rel_name(relid)),
				errhint(
					"Use it after that statement, not from an event trigger or function within it."));
}

void
table_changes_check_query(List *range_table)
{
	ListCell *cell;

	foreach (cell, changes == NIL ? NIL : range_table)
		if (relation_is_shell(((RangeTblEntry *) lfirst(cell))->relid))
			refuse_if_half_altered(((RangeTblEntry *) lfirst(cell))->relid);
}

bool
table_changes_are_of_alter_table(void)
{
	for (int i = list_length(changes) - 1; i >= 0; i--)
	{
		ChangeKind kind = ((TableChange *) list_nth(changes, i))->kind;

		if (kind == CHANGE_BEGUN || kind == CHANGE_FINISHING)
			return kind == CHANGE_BEGUN;
	}
	return false;
}

int
table_changes_mark(void)
{
	return list_length(changes);
}

List *
table_changes_take(int mark)
{
	List *taken = list_copy_tail(changes, mark);

	changes = list_truncate(changes, mark);
	return taken;
}

void
table_changes_reset(void)
{
	changes = NIL;
}

void
table_changes_abort(SubTransactionId id)
{
	while (changes != NIL && ((TableChange *) llast(changes))->subtransaction >= id)
		changes = list_delete_last(changes);
}
