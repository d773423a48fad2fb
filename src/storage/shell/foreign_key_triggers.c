/*
 * foreign_key_triggers.c
 *	  Stands in for the triggers of foreign keys, to spare them a round trip for each row.
 *
 * On the child's side, the trigger returns at once if that very row has passed a precheck of that
 * very key.
 *
 * On the parent's side, PostgreSQL's trigger runs a query for each row that was deleted or has lost
 * its key.  Here the first call runs one for the rows ahead too, and the calls for those do
 * nothing.  If no child refers to any of them, no action has any effect.  A cascade or SET NULL for
 * deleted rows is carried out, provided that no trigger of the user's can notice.
 *
 * In any other case PostgreSQL's function gets the true row, and raises its own error.  So if a
 * trigger fires that we have not foreseen, or at another time, that only costs round trips.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/interpose.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/internal.h"

/* A query on the child table, for several of the parent's rows at once. */
typedef struct ChildQuery
{
	StringInfoData text;
	int count;
	Oid *types;
	Datum *values;
	char *nulls;
} ChildQuery;

static Oid
collation_of(const DistTable *table, AttrNumber column)
{
	Oid type;
	int32 modifier;
	Oid collation;

	get_atttypetypmodcoll(table->relid, column, &type, &modifier, &collation);
	return collation;
}

/* Versions differ in which of two collations they use, and a PERIOD is no equality. */
static bool
referring_rows_can_batch(const ForeignKey *key)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		if (get_mergejoin_opfamilies(key->operators[i]) == NIL ||
			collation_of(key->child, key->child_columns[i]) !=
				collation_of(key->parent, key->parent_columns[i]))
			return false;
	}
	return true;
}

static const char *
child_column_name(const ForeignKey *key, AttrNumber column)
{
	return quote_identifier(get_attname(key->child->relid, column, false));
}

static ChildQuery
query_begin(const char *verb, const ForeignKey *key)
{
	Oid child = key->child->relid;
	ChildQuery query = {0};

	initStringInfo(&query.text);
	appendStringInfo(&query.text, "%s ONLY %s", verb,
					 quote_qualified_identifier(get_namespace_name(get_rel_namespace(child)),
												get_rel_name(child)));
	return query;
}

static void
add_condition(ChildQuery *query, const ForeignKey *key, TupleDesc desc, HeapTuple parent)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		int number = query->count++;
		bool isnull;

		query->types[number] = TupleDescAttr(desc, key->parent_columns[i] - 1)->atttypid;
		query->values[number] = heap_getattr(parent, key->parent_columns[i], desc, &isnull);
		query->nulls[number] = isnull ? 'n' : ' ';
		if (i > 0)
			appendStringInfoString(&query->text, " AND ");
		generate_operator_clause(&query->text, psprintf("$%d", number + 1), query->types[number],
								 key->operators[i], child_column_name(key, key->child_columns[i]),
								 get_atttype(key->child->relid, key->child_columns[i]));
	}
}

static void
add_conditions(ChildQuery *query, const ForeignKey *key, TupleDesc desc, List *parents)
{
	int count = key->ncolumns * list_length(parents);
	ListCell *cell;

	query->types = palloc(count * sizeof(Oid));
	query->values = palloc(count * sizeof(Datum));
	query->nulls = palloc(count);
	foreach (cell, parents)
	{
		appendStringInfoString(&query->text, query->count == 0 ? " WHERE " : " OR ");
		add_condition(query, key, desc, lfirst(cell));
	}
}

/* Runs with the rights and snapshots that ri_PerformCheck() uses.  Returns the number of rows. */
static uint64
execute(const ChildQuery *query, const ForeignKey *key, LOCKMODE lock)
{
	Relation child = table_open(key->child->relid, lock);
	Snapshot latest = InvalidSnapshot;
	Snapshot crosscheck = InvalidSnapshot;
	SPIPlanPtr plan;
	uint64 count;
	int context;
	Oid user;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(child->rd_rel->relowner,
						   context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
	SPI_connect();
	plan = SPI_prepare(query->text.data, query->count, query->types);

	/*
	 * A child that has committed since the transaction's snapshot must be found all the same.  The
	 * crosscheck makes changing it a serialization failure.
	 */
	if (IsolationUsesXactSnapshot())
	{
		CommandCounterIncrement();
		latest = GetLatestSnapshot();
		crosscheck = GetTransactionSnapshot();
	}
	if (plan == NULL || SPI_execute_snapshot(plan, query->values, query->nulls, latest, crosscheck,
											 false, false, 0) < 0)
		elog(ERROR, "could not run a foreign key's query on \"%s\"",
			 RelationGetRelationName(child));
	count = SPI_processed;
	SPI_finish();
	SetUserIdAndSecContext(user, context);
	table_close(child, NoLock);
	return count;
}

/* "parents" are HeapTuples.  It locks nothing, so a query for one partition asks no other node. */
static bool
referring_rows_exist(const ForeignKey *key, TupleDesc desc, List *parents)
{
	ChildQuery query = query_begin("SELECT FROM", key);

	add_conditions(&query, key, desc, parents);
	appendStringInfoString(&query.text, " LIMIT 1");
	return execute(&query, key, RowShareLock) > 0;
}

static void
referring_rows_delete(const ForeignKey *key, TupleDesc desc, List *parents)
{
	ChildQuery query = query_begin("DELETE FROM", key);

	add_conditions(&query, key, desc, parents);
	execute(&query, key, RowExclusiveLock);
}

static void
referring_rows_set_null(const ForeignKey *key, TupleDesc desc, List *parents)
{
	ChildQuery query = query_begin("UPDATE", key);

	for (int i = 0; i < key->ncleared; i++)
		appendStringInfo(&query.text, "%s %s = NULL", i == 0 ? " SET" : ",",
						 child_column_name(key, key->cleared[i]));
	add_conditions(&query, key, desc, parents);
	execute(&query, key, RowExclusiveLock);
}

/* The parent's side */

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

/* The fn_extra of an intercepted trigger.  The numbers are those of trigger_rows.c. */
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

/* ExecCallTriggerFunc() looks a function up only if its entry is empty, so we fill it in first. */
static void
intercept(Statement *statement, ResultRelInfo *result_rel)
{
	MemoryContext context = statement->estate->es_query_cxt;

	/* Until its transaction commits, even a distributed table's child may be local. */
	if (dist_table_of(result_rel->ri_RelationDesc) == NULL)
		return;
	for (int i = 0; result_rel->ri_TrigDesc != NULL && i < result_rel->ri_TrigDesc->numtriggers;
		 i++)
	{
		const Trigger *trigger = &result_rel->ri_TrigDesc->triggers[i];
		FmgrInfo *function = &result_rel->ri_TrigFunctions[i];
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
	const ResultRelInfo *result_rel = linitial(estate->es_opened_result_relations);
	List *reached = list_make1_oid(RelationGetRelid(result_rel->ri_RelationDesc));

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

/*
 * Copies of the old rows for which one trigger is about to fire: that of the write with this
 * number, and up to "limit" in all from the same command.
 */
static List *
rows_fetch_replaced(Relation shell, Oid trigger, int number, int limit, int *last)
{
	OpenTable *table = storage_enter(shell);
	List *rows = NIL;
	ListCell *cell;

	foreach (cell, trigger_rows_ahead(number))
	{
		TriggerRow *row = trigger_row(lfirst_int(cell));
		CachedRow *cached;

		if (row->cid != trigger_row(number)->cid || !list_member_oid(row->set->triggers, trigger))
			continue;
		*last = lfirst_int(cell);
		cached = row_cache_find(table, &row->old);
		rows = lappend(rows,
					   heap_copytuple(cached != NULL ? cached->tuple
													 : trigger_row_version(table, *last, false)));
		if (list_length(rows) == limit)
			break;
	}
	workspace_leave();
	return rows;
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

	/* An earlier trigger may have written a child since the batch's query, which missed it. */
	if (!action->done || trigger_rows_refer_since(event->tg_trigger->tgconstraint, action->writes))
		action->original(fcinfo);

	/* The action's own triggers may have fetched other rows meanwhile. */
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

/* The child's side */

static Datum
run_check(PGFunction stock, FunctionCallInfo fcinfo)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	TupleTableSlot *slot;
	ItemPointerData tid;
	bool prechecked;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(event->tg_event) || !OidIsValid(event->tg_trigger->tgconstraint) ||
		dist_table_of(event->tg_relation) == NULL)
		return stock(fcinfo);

	slot = TRIGGER_FIRED_BY_UPDATE(event->tg_event) ? event->tg_newslot : event->tg_trigslot;
	tid = slot->tts_tid;
	Assert(trigger_row_of_ticket(&tid) == NO_TRIGGER_ROW);
	prechecked =
		precheck_covers(storage_enter(event->tg_relation), event->tg_trigger->tgconstraint, &tid);
	workspace_leave();
	if (prechecked)
		return PointerGetDatum(NULL);

	/*
	 * trigger_fetch() gives only NULLs for a row that has passed its prechecks.  If it has, but not
	 * for this key, PostgreSQL needs the true row, since NULLs would pass any check.
	 */
	slot_getallattrs(slot);
	if (memchr(slot->tts_isnull, false, slot->tts_nvalid) == NULL &&
		!table_tuple_fetch_row_version(event->tg_relation, &tid, SnapshotAny, slot))
		elog(ERROR, "failed to fetch a row of \"%s\" for a foreign key",
			 RelationGetRelationName(event->tg_relation));
	return stock(fcinfo);
}

static Datum
check_insert(PG_FUNCTION_ARGS)
{
	return run_check(RI_FKey_check_ins, fcinfo);
}

static Datum
check_update(PG_FUNCTION_ARGS)
{
	return run_check(RI_FKey_check_upd, fcinfo);
}

void
foreign_key_triggers_init(void)
{
	INTERPOSE(RI_FKey_check_ins, check_insert);
	INTERPOSE(RI_FKey_check_upd, check_update);
}
