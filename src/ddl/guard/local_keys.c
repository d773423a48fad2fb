/*
 * local_keys.c
 *	  Refuses foreign keys between local tables and distributed ones.
 *
 * Only the local table's node would have the key's triggers, so no other would
 * enforce it.  The check waits for the commit, because related tables are
 * distributed one by one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "ddl/guard/internal.h"
#include "ddl/schema/schema.h"

/* OIDs of constraints, some of which may be gone. */
static List *watched;

void
local_keys_watch(const ObjectAddress *object)
{
	MemoryContext caller;

	if (object->classId != ConstraintRelationId)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	watched = lappend_oid(watched, object->objectId);
	MemoryContextSwitchTo(caller);
}

/* NULL for any other object, and for one that is gone. */
static Form_pg_constraint
foreign_key(const ObjectAddress *object)
{
	HeapTuple tuple = object->classId == ConstraintRelationId
						  ? SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(object->objectId))
						  : NULL;
	Form_pg_constraint key = tuple ? (Form_pg_constraint) GETSTRUCT(tuple) : NULL;

	return key && key->contype == CONSTRAINT_FOREIGN ? key : NULL;
}

static bool
refers_to_local_table(Form_pg_constraint key)
{
	return relation_is_distributed(key->conrelid) && !relation_is_distributed(key->confrelid) &&
		   !whole_is_shared(object_whole(object_make(RelationRelationId, key->confrelid)));
}

List *
keys_referring_to(Oid relid)
{
	List *above = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, object_dependents(object_make(RelationRelationId, relid)))
	{
		Form_pg_constraint key = foreign_key(lfirst(cell));

		if (key && (key->confrelid == relid || list_member_oid(above, key->confrelid)) &&
			key->conrelid != relid)
			keys = lappend(keys, lfirst(cell));
	}
	return keys;
}

bool
local_key_postpone(const ObjectAddress *object)
{
	Form_pg_constraint key = foreign_key(object);

	/* A table that no other refers to is in no cycle, and can come after those that it needs. */
	if (key == NULL || !refers_to_local_table(key) || keys_referring_to(key->conrelid) == NIL)
		return false;
	local_keys_watch(object);
	return true;
}

static void
check_constraint(Oid oid)
{
	Form_pg_constraint key = foreign_key(object_make(ConstraintRelationId, oid));
	bool from_local;

	if (key == NULL)
		return;
	from_local = relation_is_distributed(key->confrelid) && !relation_is_distributed(key->conrelid);
	if (from_local || refers_to_local_table(key))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s table \"%s\" cannot have a foreign key to %s table \"%s\"",
				   from_local ? "local" : "distributed", get_rel_name(key->conrelid),
				   from_local ? "distributed" : "local", get_rel_name(key->confrelid)),
			errdetail("The other nodes could not enforce constraint \"%s\".",
					  NameStr(key->conname)),
			errhint(
				"Give \"%s\" to colocate.distribute() first, in one transaction with the local tables that foreign keys tie to it.",
				get_rel_name(from_local ? key->conrelid : key->confrelid)));
}

void
local_keys_check(void)
{
	ListCell *cell;

	if (watched == NIL)
		return;
	CommandCounterIncrement();
	foreach (cell, watched)
		check_constraint(lfirst_oid(cell));
}

void
local_keys_reset(void)
{
	watched = NIL;
}
