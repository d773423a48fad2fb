/*
 * write_paths.c
 *	  Where an INSERT, UPDATE, DELETE or MERGE runs.
 *
 * Rule 9: a write goes to the nodes if each row stays in the partition that it
 * was read from, and nothing but shippable expressions has to be evaluated.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "query/executor/plan_nodes.h"
#include "query/planner/internal.h"

/* The coordinator passes rows on in batches, so a shuffle needs this many times more to pay. */
#define INSERT_SHUFFLE_FACTOR 10

/* So that a plan which knows its values, and spares that, wins over a generic one. */
#define TWO_PHASE_COST 100

/* What a statement may do to its table. */
typedef struct Write
{
	PlannerInfo *root;
	ModifyTablePath *path;
	int number;	 /* among the result relations, or -1 for the table whose subtables those are */
	Index index; /* in the range table */
	const DistTable *table;
	Relation relation;
	List *inserts; /* target lists, by attribute number */
	bool deletes;
	bool updates;
	Bitmapset *updated; /* attribute numbers */
} Write;

static void
add_updated(Write *write, List *columns)
{
	ListCell *cell;

	write->updates = true;
	foreach (cell, columns)
		write->updated = bms_add_member(write->updated, lfirst_int(cell));
}

static List *
merge_actions(const Write *write)
{
	if (write->number < 0 || write->path->mergeActionLists == NIL)
		return write->root->parse->mergeActionList;
	return list_nth(write->path->mergeActionLists, write->number);
}

static void
describe_write(Write *write)
{
	OnConflictExpr *conflict = write->path->onconflict;
	TupleDesc columns = RelationGetDescr(write->relation);
	ListCell *cell;

	write->deletes = write->path->operation == CMD_DELETE;
	if (write->path->operation == CMD_INSERT)
		write->inserts = list_make1(write->root->processed_tlist);
	if (write->path->operation == CMD_UPDATE)
		add_updated(write, write->number < 0
							   ? write->root->update_colnos
							   : list_nth(write->path->updateColnosLists, write->number));
	foreach (cell, conflict != NULL ? conflict->onConflictSet : NIL)
		add_updated(write, list_make1_int(((TargetEntry *) lfirst(cell))->resno));

	foreach (cell, merge_actions(write))
	{
		MergeAction *action = lfirst(cell);

		write->deletes |= action->commandType == CMD_DELETE;
		if (action->commandType == CMD_INSERT)
			write->inserts = lappend(write->inserts, action->targetList);
		if (action->commandType == CMD_UPDATE)
			add_updated(write, action->updateColnos);
	}

	for (int i = 0; write->updates && i < columns->natts; i++)
	{
		if (TupleDescAttr(columns, i)->attgenerated != '\0')
			write->updated = bms_add_member(write->updated, i + 1);
	}
}

static bool
updates_a_key(const Write *write)
{
	for (int number = 0; number < write->table->nplacing_keys; number++)
	{
		const Key *key = &write->table->keys[number];

		for (int i = 0; i < key->ncolumns; i++)
		{
			if (bms_is_member(key->columns[i].attnum, write->updated))
				return true;
		}
	}
	return false;
}

static bool
updates_index(const Write *write, Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	Bitmapset *read = NULL;
	bool updated = false;
	int member = -1;

	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &read);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &read);
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		updated |= bms_is_member(index->rd_index->indkey.values[i], write->updated);
	index_close(index, AccessShareLock);

	while ((member = bms_next_member(read, member)) >= 0)
	{
		AttrNumber column = member + FirstLowInvalidHeapAttributeNumber;

		updated |= column == InvalidAttrNumber || bms_is_member(column, write->updated);
	}
	return updated;
}

/* Only the coordinator reaches a directory. */
static bool
changes_global_index(const Write *write)
{
	ListCell *cell;

	foreach (cell, write->table->global_indexes)
	{
		if (write->inserts != NIL || write->deletes ||
			updates_index(write, ((GlobalIndex *) lfirst(cell))->index))
			return true;
	}
	return false;
}

/*
 * Whether a foreign key's trigger on UPDATE has anything to check.  Under MATCH FULL, a row
 * whose key is partly NULL fails at any update, whichever columns that changes.
 */
static bool
updates_foreign_key(const Write *write, const Trigger *trigger)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(trigger->tgconstraint));
	AttrNumber referencing[INDEX_MAX_KEYS];
	AttrNumber referenced[INDEX_MAX_KEYS];
	AttrNumber *own =
		RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK ? referenced : referencing;
	int count;
	bool rejects_some_nulls;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", trigger->tgconstraint);
	DeconstructFkConstraintRow(tuple, &count, referencing, referenced, NULL, NULL, NULL, NULL,
							   NULL);
	rejects_some_nulls =
		own == referencing && count > 1 &&
		((Form_pg_constraint) GETSTRUCT(tuple))->confmatchtype == FKCONSTR_MATCH_FULL;
	ReleaseSysCache(tuple);

	for (int i = 0; i < count; i++)
	{
		if (bms_is_member(own[i], write->updated) ||
			(rejects_some_nulls &&
			 !TupleDescAttr(RelationGetDescr(write->relation), own[i] - 1)->attnotnull))
			return true;
	}
	return false;
}

/* An update makes a deferred check of the old row void, so its trigger must queue a new one. */
static bool
trigger_fires(const Write *write, const Trigger *trigger)
{
	/* MERGE prepares the transition tables of every event, whatever its actions. */
	if (write->path->operation == CMD_MERGE &&
		(trigger->tgoldtable != NULL || trigger->tgnewtable != NULL))
		return true;
	if ((TRIGGER_FOR_INSERT(trigger->tgtype) && write->inserts != NIL) ||
		(TRIGGER_FOR_DELETE(trigger->tgtype) && write->deletes))
		return true;
	return TRIGGER_FOR_UPDATE(trigger->tgtype) && write->updates &&
		   (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_NONE || trigger->tgdeferrable ||
			updates_foreign_key(write, trigger));
}

static bool
fires_triggers(const Write *write, bool only_before_row)
{
	const TriggerDesc *triggers = write->relation->trigdesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (trigger_fires(write, trigger) &&
			(!only_before_row ||
			 (TRIGGER_FOR_BEFORE(trigger->tgtype) && TRIGGER_FOR_ROW(trigger->tgtype))))
			return true;
	}
	return false;
}

static bool
uses_tableoid(Node *expression, Index relation)
{
	Bitmapset *columns = NULL;

	pull_varattnos(expression, relation, &columns);
	return bms_is_member(TableOidAttributeNumber - FirstLowInvalidHeapAttributeNumber, columns);
}

/* The table has another OID on each node.  The plan must be made anew if a function changes. */
static bool
is_shippable_from_catalog(Node *expression)
{
	(void) extract_query_dependencies_walker(expression, planning.root);
	return is_shippable_as_written(expression) && !uses_tableoid(expression, 1);
}

/* The node takes these from its own catalog. */
static bool
constraints_are_shippable(const Write *write)
{
	TupleDesc columns = RelationGetDescr(write->relation);
	const TupleConstr *constraints = columns->constr;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		if (!is_shippable_from_catalog(stringToNode(constraints->check[i].ccbin)))
			return false;
	}
	for (int i = 0; i < columns->natts; i++)
	{
		if (TupleDescAttr(columns, i)->attgenerated != '\0' &&
			!is_shippable_from_catalog(build_column_default(write->relation, i + 1)))
			return false;
	}
	return true;
}

/* A fragment has a constant for tableoid, which old.tableoid and new.tableoid need not be. */
static bool
returns_tableoid(const Write *write)
{
	return uses_tableoid((Node *) write->path->returningLists, write->index);
}

static bool
expressions_are_shippable(const Write *write)
{
	const ModifyTablePath *path = write->path;
	List *expressions = list_make4(path->withCheckOptionLists, path->returningLists,
								   path->mergeActionLists, merge_join_conditions(path));

	if (path->onconflict != NULL)
		expressions = list_make3(expressions, path->onconflict->onConflictSet,
								 path->onconflict->onConflictWhere);

	/* These run above the partition loop, where no subquery can follow a row's partition. */
	return is_shippable((Node *) expressions, &distribution_everywhere) &&
		   constraints_are_shippable(write) && !returns_tableoid(write);
}

/* NIL if the key is generated, and so not known yet. */
static List *
inserted_key(const Write *write, List *target)
{
	const Key *key = &write->table->keys[0];
	List *values = NIL;

	for (int i = 0; i < key->ncolumns; i++)
	{
		AttrNumber column = key->columns[i].attnum;

		if (TupleDescAttr(RelationGetDescr(write->relation), column - 1)->attgenerated != '\0')
			return NIL;
		values = lappend(values, get_tle_by_resno(target, column)->expr);
	}
	return values;
}

static bool
is_in_a_chain(const DistTable *table)
{
	return table->nplacing_keys > 1 || OidIsValid(table->keys[0].directory);
}

static bool
could_run_on_nodes(const Write *write)
{
	const Query *query = write->root->parse;

	/* A writing CTE and a rule's extra statement must finish without being read. */
	return write->root->parent_root == NULL && query->canSetTag && !query->hasModifyingCTE &&
		   !updates_a_key(write) && (write->inserts == NIL || !is_in_a_chain(write->table)) &&
		   !changes_global_index(write) && !fires_triggers(write, false) &&
		   expressions_are_shippable(write);
}

static bool
rows_stay(const Write *write, const Distribution *dist)
{
	ListCell *cell;

	foreach (cell, write->inserts)
	{
		List *key = inserted_key(write, lfirst(cell));

		if (key == NIL ||
			!distribution_holds_key(dist, write->table->zone, &write->table->keys[0], key, true))
			return false;
	}
	return true;
}

static bool
inserts_one_row(const Write *write, Path *input)
{
	while (IsA(input, ProjectionPath))
		input = ((ProjectionPath *) input)->subpath;
	return write->path->operation == CMD_INSERT && IsA(input, GroupResultPath) &&
		   ((GroupResultPath *) input)->quals == NIL && !write->root->parse->hasAggs;
}

/* ON CONFLICT would give the coordinator a transaction id, and so a commit in two phases. */
static bool
upsert_fragment(const Write *write, Path *input, Fragment *fragment)
{
	List *key;

	if (write->path->onconflict == NULL || !inserts_one_row(write, input))
		return false;
	key = inserted_key(write, linitial(write->inserts));
	if (key == NIL || contain_volatile_functions((Node *) key) ||
		!is_shippable((Node *) input->pathtarget->exprs, &distribution_everywhere) ||
		contain_subplans((Node *) key))
		return false;
	*fragment = (Fragment){input, distribution_of_row(write->table, key)};
	return true;
}

/* The rows of a large INSERT ... SELECT go straight to their partitions. */
static bool
shuffled_fragment(const Write *write, const ExchangePath *exchange, Fragment *fragment)
{
	PlannerInfo *root = write->root;
	const Key *key = &write->table->keys[0];
	List *values;

	if (exchange == NULL || write->path->operation != CMD_INSERT ||
		exchange->base.path.pathkeys != NIL ||
		!may_shuffle(root, exchange->base.path.rows / INSERT_SHUFFLE_FACTOR))
		return false;

	/* Rows from one place may have been sorted there, and RETURNING would show their order. */
	if (write->path->returningLists != NIL && distribution_is_single(exchange->fragment.dist))
		return false;
	values = inserted_key(write, linitial(write->inserts));
	if (values == NIL || key_for_values(values) == NULL)
		return false;
	for (int i = 0; i < key->ncolumns; i++)
	{
		if (OidIsValid(key->columns[i].collation) &&
			!get_collation_isdeterministic(key->columns[i].collation))
			return false;
	}
	*fragment = fragment_rehash(root, fetch_upper_rel(root, UPPERREL_FINAL, NULL),
								&exchange->fragment, write->table->zone, key, values);
	return true;
}

static bool
could_all_run_on_nodes(List *writes)
{
	ListCell *cell;

	foreach (cell, writes)
	{
		const Write *write = lfirst(cell);

		if (write->table == NULL || write->path->partColsUpdated || !could_run_on_nodes(write))
			return false;
	}
	return true;
}

static Route
route_of_constants(const Write *write)
{
	List *known = NIL;
	ListCell *cell;

	foreach (cell, linitial(write->inserts))
	{
		const TargetEntry *entry = lfirst(cell);
		KnownValue value = {entry->resno, (Const *) entry->expr};

		if (IsA(entry->expr, Const))
			known = lappend(known, memcpy(palloc(sizeof(value)), &value, sizeof(value)));
	}
	return subtable_route(planner_rt_fetch(write->index, write->root), known);
}

static bool
has_columns_of(Relation subtable, Relation table)
{
	TupleDesc own = RelationGetDescr(subtable);
	TupleDesc other = RelationGetDescr(table);

	for (int i = 0; i < own->natts && own->natts == other->natts; i++)
		if (namestrcmp(&TupleDescAttr(own, i)->attname,
					   NameStr(TupleDescAttr(other, i)->attname)) != 0)
			return false;
	return own->natts == other->natts;
}

/*
 * A new row fires the triggers of its subtable, so that must be known.  The node opens it only as
 * it routes the row, too late to be told that a foreign key's trigger has nothing to check.  A
 * fragment would have the parent's OID for tableoid.
 */
static bool
subtable_could_take_row(const Write *write)
{
	Route route = planning.route.tables != NIL ? planning.route : route_of_constants(write);
	const Query *query = write->root->parse;
	Write routed = *write;
	bool could;

	if (route.tables == NIL ||
		uses_tableoid((Node *) list_make2(query->onConflict, query->withCheckOptions),
					  write->index) ||
		(routed.table = dist_table(llast_oid(route.tables))) == NULL)
		return false;
	routed.relation = table_open(routed.table->relid, NoLock);
	could = has_columns_of(routed.relation, write->relation) &&
			(!write->updates || routed.relation->trigdesc == NULL) && could_run_on_nodes(&routed);
	table_close(routed.relation, NoLock);
	planning.route = route;
	return could;
}

static Path *
input_on_nodes(List *writes, Path *input)
{
	const Write *write = linitial(writes);
	ExchangePath *exchange = plain_exchange(input);
	Fragment fragment;

	if (write->inserts != NIL && (write->table->is_partitioned || list_length(writes) > 1))
	{
		if (!upsert_fragment(write, input, &fragment) || !subtable_could_take_row(write))
			return NULL;
	}
	else if (exchange != NULL && !exchange->fragment.looped && input->pathkeys == NIL &&
			 rows_stay(write, exchange->fragment.dist))
		fragment = exchange->fragment;
	else if (!upsert_fragment(write, input, &fragment) &&
			 !shuffled_fragment(write, exchange, &fragment))
		return NULL;
	if (!could_all_run_on_nodes(writes))
		return NULL;

	exchange = exchange_path_create(write->root, fetch_upper_rel(write->root, UPPERREL_FINAL, NULL),
									&fragment, NIL);
	exchange->takes_write = true;
	return (Path *) exchange;
}

/* Triggers and volatile functions see, and may change, what was written for earlier rows. */
static bool
calls_between_rows(const Write *write)
{
	const ModifyTablePath *path = write->path;

	/* A row that goes to another subtable may fire any of its triggers. */
	return fires_triggers(write, true) || path->partColsUpdated ||
		   planning.traits.runs_volatile_user_code ||
		   contain_volatile_functions((Node *) path->returningLists);
}

/* The WriteLocksFields up to the result relations, which lock_plans.c adds. */
static List *
write_locks(List *writes)
{
	const ModifyTablePath *path = ((Write *) linitial(writes))->path;
	List *conditions = list_copy(merge_join_conditions(path));
	bool amid_calls = false;
	ListCell *cell;
	ListCell *action;

	if (path->operation == CMD_INSERT || planning.traits.waits_for_locks)
		return NIL;
	foreach (cell, writes)
	{
		const Write *write = lfirst(cell);

		if (write->table == NULL)
			return NIL;
		amid_calls |= calls_between_rows(write);
		foreach (action, write->number >= 0 ? merge_actions(write) : NIL)
			conditions = lappend(conditions, lfirst_node(MergeAction, action)->qual);
	}
	return list_make4(makeInteger(path->operation), makeBoolean(amid_calls),
					  makeBoolean(planning.traits.runs_volatile_user_code),
					  makeBoolean(!contain_volatile_functions((Node *) conditions) &&
								  !contain_subplans((Node *) conditions) &&
								  is_shippable((Node *) conditions, &distribution_everywhere)));
}

static Path *
input_on_coordinator(List *writes, Path *input)
{
	const Write *write = linitial(writes);
	ExchangePath *exchange = plain_exchange(input);
	List *locks = write_locks(writes);
	bool to_one = inserts_one_row(write, input) ||
				  (exchange != NULL && exchange->fragment.dist->confining_key != NULL &&
				   write->inserts == NIL && !updates_a_key(write));

	/* The old rows are read ahead, but each new one must be computed after the last is written. */
	bool projects = locks != NIL && boolVal(list_nth(locks, WRITE_LOCKS_AMID_CALLS)) &&
					write->path->operation == CMD_UPDATE && IsA(input, ProjectionPath);

	return dispatch_path_create(
		write->root, input,
		list_make4(makeInteger(0), locks, makeBoolean(to_one), makeBoolean(projects)));
}

static Write *
write_create(PlannerInfo *root, ModifyTablePath *path, int number, Index index)
{
	Oid relid = planner_rt_fetch(index, root)->relid;
	Write *write = palloc(sizeof(Write));

	*write = (Write){root, path, number, index, placed_table(relid), table_open(relid, NoLock)};
	describe_write(write);
	return write;
}

Path *
write_input(PlannerInfo *root, ModifyTablePath *path, Path *input)
{
	Index target = root->parse->resultRelation;
	List *writes = NIL;
	ListCell *cell;
	Path *result;

	if (placed_table(planner_rt_fetch(target, root)->relid) == NULL)
		return input;
	if (!list_member_int(path->resultRelations, (int) target))
		writes = list_make1(write_create(root, path, -1, target));
	foreach (cell, path->resultRelations)
		writes = lappend(writes,
						 write_create(root, path, foreach_current_index(cell), lfirst_int(cell)));

	result = input_on_nodes(writes, input);
	if (result == NULL)
	{
		result = input_on_coordinator(writes, input);
		if (path->onconflict != NULL && inserts_one_row(linitial(writes), input))
			result->total_cost += TWO_PHASE_COST;
	}
	foreach (cell, writes)
		table_close(((Write *) lfirst(cell))->relation, NoLock);
	return result;
}
