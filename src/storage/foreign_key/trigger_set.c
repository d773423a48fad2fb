/*
 * trigger_set.c
 *	  The AFTER row triggers that one write makes PostgreSQL queue.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "network/link/link.h"
#include "storage/foreign_key/foreign_key.h"

static List *sets;

bool
trigger_is_enabled(const Trigger *trigger)
{
	char own_role = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA
						? TRIGGER_FIRES_ON_REPLICA
						: TRIGGER_FIRES_ON_ORIGIN;

	return trigger->tgenabled == own_role || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
}

/* Most updates leave the keys alone, and then the triggers of foreign keys do not fire. */
static bool
is_queued(Relation shell, Trigger *trigger, int event, TupleTableSlot *old, TupleTableSlot *new)
{
	int side = RI_FKey_trigger_type(trigger->tgfoid);

	if (!TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER, event) ||
		!trigger_is_enabled(trigger))
		return false;
	if (event != TRIGGER_TYPE_UPDATE || side == RI_TRIGGER_NONE)
		return true;
	return side == RI_TRIGGER_PK ? RI_FKey_pk_upd_check_required(trigger, shell, old, new)
								 : RI_FKey_fk_upd_check_required(trigger, shell, old, new);
}

static bool
needs_tid(const Trigger *trigger)
{
	return trigger->tgfoid == F_UNIQUE_KEY_RECHECK ||
		   (trigger->tgqual != NULL && strstr(trigger->tgqual, ":varattno -") != NULL);
}

static TriggerSet *
set_create(const OpenTable *table, List *triggers)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	const TriggerDesc *all = table->shell->trigdesc;
	TriggerSet *set = palloc0(sizeof(TriggerSet));

	set->table = table->dist->id;
	set->triggers = list_copy(triggers);
	for (int i = 0; i < all->numtriggers; i++)
	{
		const Trigger *trigger = &all->triggers[i];
		int side = RI_FKey_trigger_type(trigger->tgfoid);

		if (!list_member_oid(triggers, trigger->tgoid))
			continue;
		set->needs_tid |= needs_tid(trigger);
		if (side == RI_TRIGGER_PK)
			set->actions = lappend_oid(set->actions, trigger->tgconstraint);
		if (side == RI_TRIGGER_FK)
		{
			set->checks = lappend_oid(set->checks, trigger->tgconstraint);
			set->deferrable |= trigger->tgdeferrable;
		}
	}
	set->only_checks = list_length(set->checks) == list_length(triggers);

	sets = lappend(sets, set);
	MemoryContextSwitchTo(caller);
	return set;
}

TriggerSet *
trigger_set_of(const OpenTable *table, List *triggers)
{
	ListCell *cell;

	foreach (cell, sets)
	{
		TriggerSet *set = lfirst(cell);

		if (set->table == table->dist->id && equal(set->triggers, triggers))
			return set;
	}
	return set_create(table, triggers);
}

int
trigger_set_count_checks(const TriggerSet *set, List *constraints)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, constraints)
		count += list_member_oid(set->checks, lfirst_oid(cell));
	return count;
}

TriggerSet *
trigger_set_for(const OpenTable *table, int event, TupleTableSlot *old, TupleTableSlot *new)
{
	const TriggerDesc *all = table->shell->trigdesc;
	List *triggers = NIL;
	TriggerSet *set;

	/* A write that runs on another node's behalf fires no trigger. */
	if (all == NULL || serving_link())
		return NULL;
	for (int i = 0; i < all->numtriggers; i++)
	{
		Trigger *trigger = &all->triggers[i];

		if (is_queued(table->shell, trigger, event, old, new))
			triggers = lappend_oid(triggers, trigger->tgoid);

		/* With its triggers disabled, a referenced row may go unnoticed. */
		if (event != TRIGGER_TYPE_INSERT && !trigger_is_enabled(trigger) &&
			RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK)
			proofs_void();
	}
	if (triggers == NIL)
		return NULL;

	set = trigger_set_of(table, triggers);
	list_free(triggers);
	return set;
}

List *
trigger_sets_all(void)
{
	return sets;
}

void
trigger_sets_forget(void)
{
	sets = NIL;
}
