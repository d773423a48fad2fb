/*
 * changes.c
 *	  Learns from PostgreSQL which objects a statement creates, alters and drops.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"

#include "base/catalog/catalog.h"
#include "ddl/guard/guard.h"
#include "ddl/schema/schema.h"
#include "ddl/share/internal.h"

static Changes *recording;

Changes *
changes_record(Changes *changes)
{
	Changes *previous = recording;

	recording = changes;
	return previous;
}

static List *
without(List *objects, const ObjectAddress *object)
{
	ListCell *cell;

	foreach (cell, objects)
		if (object_equal(lfirst(cell), object))
			objects = foreach_delete_current(objects, cell);
	return objects;
}

static void
record(ObjectAccessType access, const ObjectAddress *object)
{
	MemoryContext caller = MemoryContextSwitchTo(recording->context);

	if (access == OAT_POST_CREATE && object->objectSubId == 0)
		recording->created = object_append_unique(recording->created, object);
	else if (access == OAT_TRUNCATE)
		recording->truncated = object_append_unique(recording->truncated, object);
	else if (access == OAT_DROP && object->objectSubId == 0)
	{
		recording->created = without(recording->created, object);
		recording->altered = without(recording->altered, object);
		if (catalog_ready() && whole_is_shared(object))
			recording->dropped_shared = object_append_unique(recording->dropped_shared, object);
	}
	else
		recording->altered = object_append_unique(recording->altered, object);
	MemoryContextSwitchTo(caller);
}

void
changes_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid)
{
	/* A default is reported by its column, and a change of parents by the subtable. */
	bool names_table =
		(classid == AttrDefaultRelationId && subid != 0) || classid == InheritsRelationId;
	ObjectAddress object = {names_table ? RelationRelationId : classid, objid, subid};

	if (access == OAT_POST_CREATE)
		local_keys_watch(&object);
	if (recording)
		record(access, &object);
	if (access == OAT_DROP && subid == 0 && catalog_ready())
		mark_local(&object);
}

List *
changes_new_sequences(const Changes *changes)
{
	List *sequences = NIL;
	ListCell *cell;

	foreach (cell, changes->created)
		if (object_relkind(lfirst(cell)) == RELKIND_SEQUENCE &&
			object_equal(object_whole(lfirst(cell)), lfirst(cell)))
			sequences = lappend(sequences, lfirst(cell));
	return sequences;
}
