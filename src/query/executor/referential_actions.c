/*
 * referential_actions.c
 *	  Carries out what foreign keys do about removed rows, for many rows at a time.
 *
 * PostgreSQL's trigger runs a query for each row that was deleted or has lost
 * its key.  Here the first call runs one for the rows ahead too, and the calls
 * for those do nothing.  If no child refers to any of them, no action has any
 * effect.  A cascade or SET NULL for deleted rows is carried out, provided that
 * no trigger of the user's can notice.  All else is left to PostgreSQL's trigger.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "query/executor/internal.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/shell.h"

/* Each is an arm of one OR. */
#define BATCH_KEYS 250

typedef enum Order
{
	ORDER_UNKNOWN,
	ORDER_MATTERS,
	ORDER_IS_FREE
} Order;

typedef struct Statement
{
	EState *estate;
	Order order; /* of its cascades */
} Statement;

/* The fn_extra of an intercepted trigger.  The numbers are those of foreign_key/foreign_key.h. */
typedef struct Action
{
	Statement *statement;
	PGFunction original;
	int current;
	int last;	/* of the batch */
	bool done;	/* the batch needs nothing more... */
	int writes; /* ...as of this many writes */
} Action;

static Datum run_action(PG_FUNCTION_ARGS);

static bool
is_action(const Trigger *trigger)
{
	return RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK;
}

static bool
only_checks(const Trigger *trigger)
{
	return trigger->tgfoid == F_RI_FKEY_NOACTION_DEL || trigger->tgfoid == F_RI_FKEY_NOACTION_UPD ||
		   trigger->tgfoid == F_RI_FKEY_RESTRICT_DEL || trigger->tgfoid == F_RI_FKEY_RESTRICT_UPD;
}

static void
intercept(Statement *statement, ResultRelInfo *target)
{
	MemoryContext context = statement->estate->es_query_cxt;

	/* Until its transaction commits, even a distributed table's child may be local. */
	if (dist_table_of(target->ri_RelationDesc) == NULL)
		return;
	for (int i = 0; target->ri_TrigDesc != NULL && i < target->ri_TrigDesc->numtriggers; i++)
	{
		const Trigger *trigger = &target->ri_TrigDesc->triggers[i];
		FmgrInfo *function = &target->ri_TrigFunctions[i];
		Action *action;

		if (!is_action(trigger) || OidIsValid(function->fn_oid))
			continue;
		fmgr_info_cxt(trigger->tgfoid, function, context);
		action = MemoryContextAlloc(context, sizeof(Action));
		*action = (Action){statement, function->fn_addr, NO_TRIGGER_ROW, NO_TRIGGER_ROW};
		function->fn_addr = run_action;
		function->fn_extra = action;
	}
}

/* "events" are TRIGGER_TYPE_DELETE and its like. */
static bool
has_user_code(Relation table, int events)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if ((trigger->tgtype & events) != 0 && !trigger->tgisinternal &&
			trigger->tgenabled != TRIGGER_DISABLED)
			return true;
	}
	return table->rd_rules != NULL;
}

static bool
child_has_user_code(const Trigger *trigger)
{
	Relation child = table_open(trigger->tgconstrrelid, AccessShareLock);
	bool has = has_user_code(child, trigger->tgfoid == F_RI_FKEY_CASCADE_DEL ? TRIGGER_TYPE_DELETE
																			 : TRIGGER_TYPE_UPDATE);

	table_close(child, NoLock);
	return has;
}

/* Whether SET NULL would hide a row from another foreign key of its table. */
static bool
clears_column_of(const Trigger *action, const Trigger *other)
{
	ForeignKey clearing;
	ForeignKey key;

	if (action->tgfoid != F_RI_FKEY_SETNULL_DEL || action == other ||
		!foreign_key_get(action->tgconstraint, &clearing) ||
		!foreign_key_get(other->tgconstraint, &key))
		return false;
	for (int i = 0; i < clearing.ncleared; i++)
		for (int j = 0; j < key.ncolumns; j++)
			if (clearing.cleared[i] == key.child_columns[j])
				return true;
	return false;
}

/* The outcome for a row that refers to its parent twice can depend on which action comes first. */
static bool
has_rival(const TriggerDesc *triggers, const Trigger *action)
{
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		const Trigger *other = &triggers->triggers[i];

		if (is_action(other) && TRIGGER_FOR_DELETE(other->tgtype) &&
			other->tgconstrrelid == action->tgconstrrelid &&
			(only_checks(other) || clears_column_of(action, other)))
			return true;
	}
	return false;
}

/* Adds the tables from which deleting the parent's rows deletes too. */
static bool
deletes_may_be_reordered(Relation parent, List **reached)
{
	for (int i = 0; parent->trigdesc != NULL && i < parent->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &parent->trigdesc->triggers[i];
		ForeignKey key;

		if (!is_action(trigger) || !TRIGGER_FOR_DELETE(trigger->tgtype) || only_checks(trigger))
			continue;
		if (trigger->tgfoid == F_RI_FKEY_SETDEFAULT_DEL || child_has_user_code(trigger) ||
			has_rival(parent->trigdesc, trigger) || !foreign_key_get(trigger->tgconstraint, &key) ||
			!referring_rows_can_batch(&key))
			return false;
		if (trigger->tgfoid == F_RI_FKEY_CASCADE_DEL)
			*reached = list_append_unique_oid(*reached, trigger->tgconstrrelid);
	}
	return !has_user_code(parent, TRIGGER_TYPE_DELETE);
}

/* It is all of a statement's cascades or none, so that those of one row keep their order. */
static Order
cascade_order(const EState *estate)
{
	bool is_free = estate->es_plannedstmt->commandType == CMD_DELETE &&
				   list_length(estate->es_opened_result_relations) == 1;
	const ResultRelInfo *target = linitial(estate->es_opened_result_relations);
	List *reached = list_make1_oid(RelationGetRelid(target->ri_RelationDesc));

	for (int i = 0; is_free && i < list_length(reached); i++)
	{
		Relation parent = table_open(list_nth_oid(reached, i), AccessShareLock);

		is_free = deletes_may_be_reordered(parent, &reached);
		table_close(parent, NoLock);
	}
	return is_free ? ORDER_IS_FREE : ORDER_MATTERS;
}

/* Returns whether nothing is left to do for these rows. */
static bool
run_batch(Statement *statement, const TriggerData *event, List *rows)
{
	const Trigger *trigger = event->tg_trigger;
	TupleDesc desc = RelationGetDescr(event->tg_relation);
	ForeignKey key;

	if (!foreign_key_get(trigger->tgconstraint, &key) || !referring_rows_can_batch(&key))
		return false;
	if (only_checks(trigger))
		return !referring_rows_exist(&key, desc, rows);

	if (statement->order == ORDER_UNKNOWN)
		statement->order = cascade_order(statement->estate);
	if (statement->order == ORDER_IS_FREE && trigger->tgfoid == F_RI_FKEY_CASCADE_DEL)
		referring_rows_delete(&key, desc, rows);
	else if (statement->order == ORDER_IS_FREE && trigger->tgfoid == F_RI_FKEY_SETNULL_DEL)
		referring_rows_set_null(&key, desc, rows);
	else
	{
		/* Statement triggers and rules act even if no row is found. */
		return !child_has_user_code(trigger) && !referring_rows_exist(&key, desc, rows);
	}
	return true;
}

static void
start_batch(Action *action, const TriggerData *event)
{
	const Trigger *trigger = event->tg_trigger;
	List *rows = rows_fetch_replaced(event->tg_relation, trigger->tgoid, action->current,
									 BATCH_KEYS, &action->last);

	/* The triggers that an action queues fire as part of this statement. */
	if (!only_checks(trigger))
	{
		LockRelationOid(trigger->tgconstrrelid, RowExclusiveLock);
		intercept(action->statement,
				  ExecGetTriggerResultRel(action->statement->estate, trigger->tgconstrrelid, NULL));
	}

	action->done = list_length(rows) > (only_checks(trigger) ? 0 : 1) &&
				   run_batch(action->statement, event, rows);
	action->writes = trigger_rows_count();
}

static Datum
run_action(PG_FUNCTION_ARGS)
{
	Action *action = fcinfo->flinfo->fn_extra;
	const TriggerData *event = (TriggerData *) fcinfo->context;
	int number = trigger_row_replacing(dist_table_of(event->tg_relation),
									   &event->tg_trigslot->tts_tid, action->current);

	if (number == NO_TRIGGER_ROW || number < action->current)
		return action->original(fcinfo);

	action->current = number;
	if (number > action->last)
		start_batch(action, event);
	if (!action->done || trigger_rows_refer_since(event->tg_trigger->tgconstraint, action->writes))
		action->original(fcinfo);
	trigger_fetch_expect(number);
	return PointerGetDatum(NULL);
}

void
referential_actions_intercept(EState *estate)
{
	Statement *statement;
	ListCell *cell;

	if (trigger_rows_count() == 0 || (estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) != 0)
		return;
	statement = MemoryContextAlloc(estate->es_query_cxt, sizeof(Statement));
	*statement = (Statement){estate, ORDER_UNKNOWN};
	foreach (cell, estate->es_opened_result_relations)
		intercept(statement, lfirst(cell));
}
