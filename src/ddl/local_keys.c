/*
 * local_keys.c
 *	  Refuses foreign keys from local tables to distributed ones.
 *
 * Only the local table's node would have the key's triggers, so any other
 * could delete a row that is referenced.  The check waits for the commit,
 * because a referenced table is distributed before those that refer to it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/catalog_cache.h"
#include "ddl/local_keys.h"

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

static void
check_constraint(Oid oid)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(oid));
	Form_pg_constraint key;

	if (!HeapTupleIsValid(tuple))
		return;
	key = (Form_pg_constraint) GETSTRUCT(tuple);
	if (key->contype == CONSTRAINT_FOREIGN && relation_is_shell(key->confrelid) &&
		!relation_is_shell(key->conrelid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("local table \"%s\" cannot have a foreign key to distributed table \"%s\"",
					   get_rel_name(key->conrelid), get_rel_name(key->confrelid)),
				errdetail("The other nodes could not enforce constraint \"%s\".",
						  NameStr(key->conname)),
				errhint("Distribute both tables in one transaction, the referenced one first."));
	ReleaseSysCache(tuple);
}

static void
transaction_ending(XactEvent event, void *arg)
{
	List *constraints = watched;
	ListCell *cell;

	watched = NIL;
	if (constraints == NIL || (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
		return;
	CommandCounterIncrement();
	foreach (cell, constraints)
		check_constraint(lfirst_oid(cell));
}

void
local_keys_init(void)
{
	RegisterXactCallback(transaction_ending, NULL);
}
