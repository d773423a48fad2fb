/*
 * late_checks.c
 *	  Queues the foreign keys' triggers for a row that was updated on its node.
 *
 * An update that sets no column of a foreign key runs on the nodes, where no
 * trigger fires.  But PostgreSQL does check a row that the transaction has
 * written before, and the planner cannot know of those.  So the nodes report
 * them, and the triggers are queued here as if the coordinator had written them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "network/link/link.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

/* How many of the latest writes are searched for the one that made a row. */
#define RECENT_WRITES 32

Confinement confinement;

/* A check that cannot be deferred has fired by the end of its statement. */
List *
tables_with_pending_checks(void)
{
	bool in_statement = relocated_rows_have_watchers() || immediate_checks_are_firing();
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, trigger_sets_all())
	{
		const TriggerSet *set = lfirst(cell);
		ListCell *check;
		ForeignKey key;

		/* The set itself does not notice ALTER CONSTRAINT. */
		foreach (check, set->checks)
			if (foreign_key_get(lfirst_oid(check), &key) && (key.deferrable || in_statement))
				tables = list_append_unique_int(tables, set->table);
	}
	return tables;
}

static bool
checks_updates(const TriggerDesc *all, Oid constraint)
{
	for (int i = 0; i < all->numtriggers; i++)
	{
		const Trigger *trigger = &all->triggers[i];

		if (trigger->tgfoid == F_RI_FKEY_CHECK_UPD && trigger->tgconstraint == constraint)
			return trigger_is_enabled(trigger);
	}
	return false;
}

/*
 * A confined job would be refused a parent on another node, and need not look: if the key is valid
 * and no check of it is pending, the row still has the parent that it was committed or checked
 * with.
 */
static bool
is_spared(Oid constraint)
{
	ForeignKey key;

	if (!confinement.active)
		return false;
	return !trigger_rows_refer_since(constraint, confinement.first_row) &&
		   foreign_key_get(constraint, &key) && key.validated && !foreign_key_is_colocated(&key) &&
		   !list_member_int(confinement.pending_tables, key.child->id);
}

/* A key's trigger for inserts makes the same check, and has no old row to be fetched. */
static TriggerDesc *
due_triggers(const TriggerDesc *all)
{
	TriggerDesc *due = palloc0(sizeof(TriggerDesc));

	due->triggers = palloc(all->numtriggers * sizeof(Trigger));
	due->trig_insert_after_row = true;
	for (int i = 0; i < all->numtriggers; i++)
	{
		const Trigger *trigger = &all->triggers[i];

		if (trigger->tgfoid != F_RI_FKEY_CHECK_INS || !checks_updates(all, trigger->tgconstraint) ||
			is_spared(trigger->tgconstraint))
			continue;
		due->triggers[due->numtriggers] = *trigger;
		due->triggers[due->numtriggers++].tgenabled = TRIGGER_FIRES_ALWAYS;
	}
	return due;
}

/* A row that was inserted and prechecked has its parents locked, so its update needs no check. */
static bool
replaces_prechecked_row(const RowOp *op, const TriggerSet *set)
{
	ItemPointerData replaced = global_tid_make(op->partition, &op->replaced);

	for (int i = Max(trigger_rows_count() - RECENT_WRITES, 0); i < trigger_rows_count(); i++)
	{
		TriggerRow *row = trigger_row(i);

		if (trigger_row_is_on(i, op->table->dist) && trigger_row_is_prechecked(row) &&
			!row->partial && ItemPointerEquals(&row->new, &replaced))
			return trigger_set_count_checks(row->set, set->checks) == list_length(set->checks);
	}
	return false;
}

static void
queue(const RowOp *op)
{
	ResultRelInfo *result_rel = makeNode(ResultRelInfo);
	RowResult row = {.tid = global_tid_make(op->partition, &op->tid), .own = true};
	List *triggers = NIL;
	int number;

	result_rel->ri_RelationDesc = op->table->shell;
	result_rel->ri_TrigDesc = due_triggers(op->table->shell->trigdesc);
	for (int i = 0; i < result_rel->ri_TrigDesc->numtriggers; i++)
		triggers = lappend_oid(triggers, result_rel->ri_TrigDesc->triggers[i].tgoid);
	if (triggers == NIL)
		return;

	row.tuple = ExecCopySlotHeapTuple(op->row);
	number = trigger_row_add(op->table, trigger_set_of(op->table, triggers), op->cid, NULL);
	trigger_row(number)->new = row.tid;
	trigger_row(number)->width = row.tuple->t_len;
	if (replaces_prechecked_row(op, trigger_row(number)->set))
		trigger_row(number)->precheck = precheck_period();
	else
		trigger_row_keep(number, row_of_result(&row));

	op->row->tts_tid = trigger_row_ticket(number);
	ExecARInsertTriggers(workspace->estate, result_rel, op->row, NIL, NULL);
}

void
late_checks_queue(const RowOp *op)
{
	MemoryContext scratch =
		AllocSetContextCreate(workspace->context, "colocate checks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	queue(op);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
