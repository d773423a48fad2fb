/*
 * check_timing.c
 *	  Which of a table's foreign keys PostgreSQL may be checking at this moment.
 *
 * A deferred key must not lock its parents before its time, or it would hold up
 * a delete that one server lets through.  PostgreSQL keeps the effect of SET
 * CONSTRAINTS to itself, so it is worked out here too.  A key that is wrongly
 * taken to be due only locks early, but the opposite mistake would skip a check.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "storage/foreign_key/internal.h"

typedef struct Timing
{
	Oid constraint; /* invalid for all */
	bool deferred;
	SubTransactionId subtransaction;
} Timing;

static List *timings; /* in TopTransactionContext, the latest last */
static int firing_depth;

static void
timing_add(Oid constraint, bool deferred)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Timing *timing = palloc(sizeof(Timing));

	*timing = (Timing){constraint, deferred, GetCurrentSubTransactionId()};
	timings = lappend(timings, timing);
	MemoryContextSwitchTo(caller);
}

/* A subtable's copy may have another name, or be in another schema. */
static void
set_with_copies(Relation catalog, Oid constraint, bool deferred)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	timing_add(constraint, deferred);
	ScanKeyInit(&key, Anum_pg_constraint_conparentid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(constraint));
	scan = systable_beginscan(catalog, ConstraintParentIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		set_with_copies(catalog, ((Form_pg_constraint) GETSTRUCT(tuple))->oid, deferred);
	systable_endscan(scan);
}

/* Returns whether the schema has any constraint of that name. */
static bool
set_in_schema(const char *name, Oid schema, bool deferred)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&keys[0], Anum_pg_constraint_conname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));
	ScanKeyInit(&keys[1], Anum_pg_constraint_connamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));
	scan = systable_beginscan(catalog, ConstraintNameNspIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		set_with_copies(catalog, ((Form_pg_constraint) GETSTRUCT(tuple))->oid, deferred);
		found = true;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

void
check_timing_set(const ConstraintsSetStmt *statement)
{
	ListCell *cell;
	ListCell *schema;

	/*
	 * afterTriggerMarkEvents() has already chosen the checks that fire after the running trigger,
	 * so deferring them now does not stop them.  Ignoring it errs on the safe side.
	 */
	if (statement->deferred && immediate_checks_are_firing())
		return;
	if (statement->constraints == NIL)
		timing_add(InvalidOid, statement->deferred);

	foreach (cell, statement->constraints)
	{
		const RangeVar *name = lfirst(cell);
		List *schemas = name->schemaname != NULL
							? list_make1_oid(LookupExplicitNamespace(name->schemaname, true))
							: fetch_search_path(true);

		foreach (schema, schemas)
			if (set_in_schema(name->relname, lfirst_oid(schema), statement->deferred))
				break;
	}
}

void
check_timing_abort(int nest_level)
{
	if (nest_level == 0)
		timings = NIL;
	while (timings != NIL &&
		   ((Timing *) llast(timings))->subtransaction >= GetCurrentSubTransactionId())
		timings = list_delete_last(timings);
}

void
immediate_checks_begin(void)
{
	firing_depth++;
}

void
immediate_checks_end(void)
{
	Assert(firing_depth > 0);
	firing_depth--;
}

bool
immediate_checks_are_firing(void)
{
	return firing_depth > 0;
}

static bool
is_deferred(const Trigger *trigger)
{
	if (!trigger->tgdeferrable)
		return false;
	for (int i = list_length(timings) - 1; i >= 0; i--)
	{
		const Timing *timing = list_nth(timings, i);

		if (!OidIsValid(timing->constraint) || timing->constraint == trigger->tgconstraint)
			return timing->deferred;
	}
	return trigger->tginitdeferred;
}

List *
checks_deferred(Relation table)
{
	List *deferred = NIL;

	if (!immediate_checks_are_firing() || table->trigdesc == NULL)
		return NIL;
	for (int i = 0; i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_FK && is_deferred(trigger))
			deferred = list_append_unique_oid(deferred, trigger->tgconstraint);
	}
	return deferred;
}
