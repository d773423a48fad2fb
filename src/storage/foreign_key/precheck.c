/*
 * precheck.c
 *	  Checks the foreign keys of a batch of rows ahead of their triggers.
 *
 * PostgreSQL's trigger runs one query for each row, which here is a round trip.  A precheck takes
 * the same key-share locks on the parents of many rows, with one request for each node, and the
 * trigger of a row that has passed returns at once.
 *
 * Only the plain case passes: the parent is visible, and can be locked without waiting.  A failed
 * precheck means nothing, and leaves the waits, conflicts and errors to PostgreSQL's trigger.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/foreign_key/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

#define NO_PARTITION (-1)

/* A value that some of the rows refer to. */
typedef struct Wanted
{
	TupleTableSlot *row; /* one of them */
	KeyValue route;		 /* its part that tells the partition */
	int partition;		 /* to be asked next */
	bool locked;
} Wanted;

/* The rows of a batch that one foreign key concerns. */
typedef struct Precheck
{
	Oid constraint;
	ForeignKey key;
	Key columns; /* the child's, with only their numbers and types */
	const Key *route;

	int count;
	int *numbers; /* of their writes */
	TupleTableSlot **rows;
	bool *satisfied;		/* by their NULLs */
	Wanted **wanted_by_row; /* NULL if there is nothing to look for */
	List *wanted;

	NodeSet nodes;
	List *asked[MAX_NODES];
	Request *requests[MAX_NODES];
} Precheck;

typedef struct HashedRow
{
	uint64 hash;
	int number;
} HashedRow;

typedef struct LeafLocks
{
	Relation leaf;
	TupleTableSlot *slot;
	bool *locked;
} LeafLocks;

/* On the parent's primary */

/*
 * It skips a parent that it would have to wait for.  A precheck runs earlier than the trigger and
 * in another order, so its wait could make a deadlock that one server does not have.
 */
static bool
lock_row(TupleTableSlot *row, int position, void *arg)
{
	LeafLocks *locks = arg;
	ItemPointerData tid = row->tts_tid;
	TM_FailureData failure;

	locks->locked[position] =
		table_tuple_lock(locks->leaf, &tid, SnapshotAny, locks->slot, InvalidCommandId,
						 LockTupleKeyShare, LockWaitSkip, TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS,
						 &failure) == TM_Ok;
	return true;
}

static void
lock_in_leaf(const DistTable *parent, const Key *key, Oid *types, StringInfo body, StringInfo reply)
{
	int partition = pq_getmsgint(body, 2);
	int count = pq_getmsgint(body, 4);
	KeyValue *values = palloc(count * sizeof(KeyValue));
	LeafLocks locks = {.locked = palloc0(count * sizeof(bool))};

	for (int i = 0; i < count; i++)
	{
		values[i] = (KeyValue){palloc(key->ncolumns * sizeof(Datum)),
							   palloc(key->ncolumns * sizeof(bool)), types};
		for (int j = 0; j < key->ncolumns; j++)
			values[i].values[j] = value_read(body, types[j], &values[i].nulls[j]);
	}

	locks.leaf = leaf_open(parent, partition, RowShareLock);
	locks.slot = table_slot_create(locks.leaf, NULL);
	key_search(locks.leaf, key, values, count, GetActiveSnapshot(), lock_row, &locks);
	ExecDropSingleTupleTableSlot(locks.slot);
	table_close(locks.leaf, NoLock);
	pq_sendbytes(reply, (char *) locks.locked, count * (int) sizeof(bool));
}

static void
serve_lock_referenced(StringInfo body, StringInfo reply)
{
	const DistTable *parent = dist_table_by_id(pq_getmsgint(body, 4));
	int ncolumns = pq_getmsgint(body, 2);
	Key key = {ncolumns, palloc(ncolumns * sizeof(KeyColumn))};
	Oid *types = palloc(ncolumns * sizeof(Oid));

	LockRelationOid(parent->relid, RowShareLock);
	for (int i = 0; i < key.ncolumns; i++)
	{
		key_column_init(&key.columns[i], parent->relid, (AttrNumber) pq_getmsgint(body, 2));
		types[i] = object_read(body, TypeRelationId);
	}

	/*
	 * A foreign key's check sees all that its transaction has written, and InvalidCommandId is
	 * greater than any command id.
	 */
	PushCopiedSnapshot(pq_getmsgbyte(body) ? cut_read(body) : GetLatestSnapshot());
	GetActiveSnapshot()->curcid = InvalidCommandId;
	while (body->cursor < body->len)
		lock_in_leaf(parent, &key, types, body, reply);
	PopActiveSnapshot();
}

void
precheck_init(void)
{
	request_register(REQUEST_LOCK_REFERENCED, serve_lock_referenced);
}

/* On the coordinator */

/* PostgreSQL checks as the parent's owner, who may have given up the right to. */
static bool
owner_may_lock(Oid relid)
{
	Relation parent = table_open(relid, RowShareLock);
	Oid owner = parent->rd_rel->relowner;
	bool may = schema_aclcheck(RelationGetNamespace(parent), owner, ACL_USAGE) == ACLCHECK_OK &&
			   pg_class_aclcheck(relid, owner, ACL_SELECT) == ACLCHECK_OK &&
			   pg_class_aclcheck(relid, owner, ACL_UPDATE) == ACLCHECK_OK;

	table_close(parent, NoLock);
	return may;
}

static Oid
hash_family_of(Oid type)
{
	return lookup_type_cache(getBaseType(type), TYPECACHE_HASH_OPFAMILY)->hash_opf;
}

/* Whether key_search() compares as the constraint does. */
static bool
is_searchable(const Precheck *precheck)
{
	const ForeignKey *key = &precheck->key;

	for (int i = 0; i < key->ncolumns; i++)
	{
		Oid type = get_atttype(key->parent->relid, key->parent_columns[i]);
		Oid family = hash_family_of(type);

		if (key_type_objection(type) != NULL || !op_in_opfamily(key->operators[i], family) ||
			hash_family_of(precheck->columns.columns[i].type) != family)
			return false;
	}
	return true;
}

/* The first of the parent's keys that the foreign key covers; one that is hashed comes first. */
static const Key *
find_route(const ForeignKey *key)
{
	for (int i = 0; i < key->parent->nkeys; i++)
	{
		const Key *route = &key->parent->keys[i];
		bool covered = true;

		for (int j = 0; j < route->ncolumns; j++)
			covered &= foreign_key_place(key, route->columns[j].attnum) >= 0;
		if (covered)
			return route;
	}
	return NULL;
}

static bool
needs_directory(const Precheck *precheck)
{
	return precheck->route != NULL && OidIsValid(precheck->route->directory);
}

/* Returns false if no row can be looked for. */
static bool
prepare(Precheck *precheck)
{
	ForeignKey *key = &precheck->key;

	if (!foreign_key_get(precheck->constraint, key))
		return false;
	precheck->columns = (Key){key->ncolumns, palloc0(key->ncolumns * sizeof(KeyColumn))};
	for (int i = 0; i < key->ncolumns; i++)
	{
		KeyColumn *column = &precheck->columns.columns[i];

		column->attnum = key->child_columns[i];
		column->type = getBaseType(get_atttype(key->child->relid, column->attnum));
	}

	if (key->parent->zone->npartitions > 1 && (precheck->route = find_route(key)) == NULL)
		return false;
	return is_searchable(precheck) && owner_may_lock(key->parent->relid);
}

static KeyValue
route_value(const Precheck *precheck, TupleTableSlot *row)
{
	int ncolumns = precheck->route != NULL ? precheck->route->ncolumns : 0;
	KeyValue value = {palloc(ncolumns * sizeof(Datum)), palloc(ncolumns * sizeof(bool)),
					  palloc(ncolumns * sizeof(Oid))};

	for (int i = 0; i < ncolumns; i++)
	{
		int place = foreign_key_place(&precheck->key, precheck->route->columns[i].attnum);
		const KeyColumn *column = &precheck->columns.columns[place];

		value.values[i] = slot_getattr(row, column->attnum, &value.nulls[i]);
		value.types[i] = column->type;
	}
	return value;
}

static int
likely_partition(const Precheck *precheck, const KeyValue *route)
{
	if (precheck->route == NULL)
		return 0;
	if (needs_directory(precheck))
		return precheck->count == 1 && !cuts_stay_local
				   ? directory_hint(precheck->route, route)
				   : directory_last_seen(precheck->route, route);
	return key_value_partition(precheck->key.parent, precheck->route, route);
}

/* Of the stored bytes, which is enough to find repeated values. */
static uint64
image_hash(const Key *columns, TupleTableSlot *row)
{
	uint64 hash = 0;

	for (int i = 0; i < columns->ncolumns; i++)
	{
		AttrNumber attnum = columns->columns[i].attnum;
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, attnum - 1);

		hash = hash_combine64(
			hash, datum_image_hash(row->tts_values[attnum - 1], column->attbyval, column->attlen));
	}
	return hash;
}

static int
hashed_row_compare(const void *a, const void *b)
{
	uint64 left = ((const HashedRow *) a)->hash;
	uint64 right = ((const HashedRow *) b)->hash;

	return left < right ? -1 : left > right;
}

/* Finds the different values that the rows refer to, and the likely partition of each. */
static void
collect_wanted(Precheck *precheck)
{
	TupleTableSlot **rows = precheck->rows;
	const Key *columns = &precheck->columns;
	HashedRow *hashed = palloc(precheck->count * sizeof(HashedRow));
	Wanted *wanted = NULL;
	int count = 0;

	for (int i = 0; i < precheck->count; i++)
	{
		int nulls = 0;

		slot_getallattrs(rows[i]);
		for (int j = 0; j < columns->ncolumns; j++)
			nulls += rows[i]->tts_isnull[columns->columns[j].attnum - 1];
		if (nulls == 0)
			hashed[count++] = (HashedRow){image_hash(columns, rows[i]), i};
		else
			precheck->satisfied[i] = nulls == columns->ncolumns || !precheck->key.match_full;
	}

	qsort(hashed, count, sizeof(HashedRow), hashed_row_compare);
	for (int i = 0; i < count; i++)
	{
		TupleTableSlot *row = rows[hashed[i].number];

		if (wanted == NULL || !key_is_unchanged(columns, wanted->row, row))
		{
			wanted = palloc(sizeof(Wanted));
			*wanted = (Wanted){row, route_value(precheck, row)};
			wanted->partition = likely_partition(precheck, &wanted->route);
			precheck->wanted = lappend(precheck->wanted, wanted);
		}
		precheck->wanted_by_row[hashed[i].number] = wanted;
	}
}

static void
header_write(StringInfo body, const Precheck *precheck, int node)
{
	pq_sendint32(body, precheck->key.parent->id);
	pq_sendint16(body, precheck->key.ncolumns);
	for (int i = 0; i < precheck->key.ncolumns; i++)
	{
		pq_sendint16(body, precheck->key.parent_columns[i]);
		object_write(body, TypeRelationId, precheck->columns.columns[i].type);
	}

	pq_sendbyte(body, IsolationUsesXactSnapshot());
	if (IsolationUsesXactSnapshot())
	{
		Cut *cut = cut_for(GetTransactionSnapshot(), false);

		cut_ensure(cut);
		check_layout_change(precheck->key.parent, cut);
		cut_write(body, cut);
	}
}

#define wanted_at(list, i) ((Wanted *) list_nth(list, i))

static void
send_request(Precheck *precheck, int node)
{
	const Key *columns = &precheck->columns;
	List *asked = precheck->asked[node];
	StringInfoData body;

	initStringInfo(&body);
	header_write(&body, precheck, node);
	for (int start = 0, end = 0; start < list_length(asked); start = end)
	{
		int partition = wanted_at(asked, start)->partition;

		while (end < list_length(asked) && wanted_at(asked, end)->partition == partition)
			end++;
		pq_sendint16(&body, partition);
		pq_sendint32(&body, end - start);
		for (int i = start; i < end; i++)
			for (int j = 0; j < columns->ncolumns; j++)
				value_write(&body, columns->columns[j].type,
							wanted_at(asked, i)->row->tts_values[columns->columns[j].attnum - 1],
							false);
	}
	precheck->requests[node] = request_send(node, REQUEST_LOCK_REFERENCED, EFFECT_LOCKS, &body);
}

static int
partition_compare(const ListCell *a, const ListCell *b)
{
	return ((Wanted *) lfirst(a))->partition - ((Wanted *) lfirst(b))->partition;
}

/*
 * Queues the requests for other nodes.  This node's own waits for receive(), since serving it would
 * send those off before the caller's rows could join them.
 */
static void
ask(Precheck *precheck, List *wanted)
{
	int self = cluster_get()->self;
	ListCell *cell;

	list_sort(wanted, partition_compare);
	foreach (cell, wanted)
	{
		int partition = ((Wanted *) lfirst(cell))->partition;
		int node;

		if (partition == NO_PARTITION)
			continue;
		node = primary_of(precheck->key.parent, partition);
		if (cuts_stay_local && node != self)
			continue;
		precheck->nodes |= NODE_SET(node);
		precheck->asked[node] = lappend(precheck->asked[node], lfirst(cell));
	}
	foreach_node_id (node, precheck->nodes & ~NODE_SET(self))
		send_request(precheck, node);
}

static void
receive(Precheck *precheck)
{
	ListCell *cell;

	if (node_set_has(precheck->nodes, cluster_get()->self))
		send_request(precheck, cluster_get()->self);
	foreach_node_id (node, precheck->nodes)
	{
		StringInfo reply = request_wait(precheck->requests[node]);

		foreach (cell, precheck->asked[node])
			((Wanted *) lfirst(cell))->locked = pq_getmsgbyte(reply);
		precheck->asked[node] = NIL;
	}
	precheck->nodes = 0;
}

/* For the values whose hint was missing or wrong. */
static void
ask_by_directory(Precheck *precheck)
{
	KeyValue *values = palloc(list_length(precheck->wanted) * sizeof(KeyValue));
	int *partitions = palloc(list_length(precheck->wanted) * sizeof(int));
	List *missed = NIL;
	ListCell *cell;

	foreach (cell, precheck->wanted)
	{
		Wanted *wanted = lfirst(cell);

		if (wanted->locked)
			continue;
		values[list_length(missed)] = wanted->route;
		missed = lappend(missed, wanted);
	}
	if (missed == NIL)
		return;

	directory_lookup(precheck->key.parent, precheck->route, values, list_length(missed), NULL,
					 partitions);
	foreach (cell, missed)
		((Wanted *) lfirst(cell))->partition = partitions[foreach_current_index(cell)];
	ask(precheck, missed);
	receive(precheck);
}

static Precheck *
precheck_for(List **prechecks, Oid constraint, int room)
{
	ListCell *cell;
	Precheck *precheck;

	foreach (cell, *prechecks)
		if (((Precheck *) lfirst(cell))->constraint == constraint)
			return lfirst(cell);

	precheck = palloc0(sizeof(Precheck));
	precheck->constraint = constraint;
	precheck->numbers = palloc(room * sizeof(int));
	precheck->rows = palloc(room * sizeof(TupleTableSlot *));
	precheck->satisfied = palloc0(room * sizeof(bool));
	precheck->wanted_by_row = palloc0(room * sizeof(Wanted *));
	*prechecks = lappend(*prechecks, precheck);
	return precheck;
}

List *
prechecks_request(List *numbers, List *rows, List *deferred)
{
	List *prechecks = NIL;
	ListCell *number;
	ListCell *row;
	ListCell *cell;

	forboth (number, numbers, row, rows)
	{
		foreach (cell, trigger_row(lfirst_int(number))->set->checks)
		{
			Precheck *precheck;

			if (list_member_oid(deferred, lfirst_oid(cell)))
				continue;
			precheck = precheck_for(&prechecks, lfirst_oid(cell), list_length(rows));
			precheck->numbers[precheck->count] = lfirst_int(number);
			precheck->rows[precheck->count++] = lfirst(row);
		}
	}
	foreach (cell, prechecks)
	{
		Precheck *precheck = lfirst(cell);

		if (!prepare(precheck))
			continue;
		collect_wanted(precheck);
		ask(precheck, precheck->wanted);
	}
	return prechecks;
}

void
prechecks_wait(List *prechecks, List *numbers, List *deferred)
{
	List *failed = NIL;
	ListCell *cell;

	foreach (cell, prechecks)
	{
		Precheck *precheck = lfirst(cell);

		receive(precheck);
		if (needs_directory(precheck) && !cuts_stay_local)
			ask_by_directory(precheck);
		for (int i = 0; i < precheck->count; i++)
		{
			const Wanted *wanted = precheck->wanted_by_row[i];

			if (wanted != NULL ? !wanted->locked : !precheck->satisfied[i])
				failed = lappend_int(failed, precheck->numbers[i]);
		}
	}

	foreach (cell, numbers)
	{
		TriggerRow *row = trigger_row(lfirst_int(cell));

		row->precheck = precheck_period();
		row->partial = trigger_set_count_checks(row->set, deferred) > 0;
	}
	foreach (cell, failed)
		trigger_row(lfirst_int(cell))->precheck = 0;
}

/*
 * Each row gets one try.  Otherwise a trigger that invalidates the prechecks each time that it
 * fires would have the whole batch checked again for each row.
 */
static bool
is_worth_prechecking(const TriggerRow *row, List *deferred)
{
	int ndeferred = trigger_set_count_checks(row->set, deferred);

	return ndeferred < list_length(row->set->checks) && ItemPointerIsValid(&row->new) &&
		   !trigger_row_is_prechecked(row) && !(ndeferred > 0 ? row->tried_some : row->tried_all);
}

/* Checks all the foreign keys that are due, since their triggers are about to fire too. */
static void
precheck_ahead(OpenTable *table, int current)
{
	List *deferred = checks_deferred(table->shell);
	List *numbers = NIL;
	List *slots = NIL;
	ListCell *cell;

	if (!is_worth_prechecking(trigger_row(current), deferred))
		return;
	foreach (cell, trigger_rows_ahead(current))
	{
		TriggerRow *row = trigger_row(lfirst_int(cell));
		TupleTableSlot *slot;

		if (!is_worth_prechecking(row, deferred))
			continue;
		if (trigger_set_count_checks(row->set, deferred) > 0)
			row->tried_some = true;
		else
			row->tried_all = true;
		slot = MakeSingleTupleTableSlot(table->desc, &TTSOpsHeapTuple);
		ExecStoreHeapTuple(heap_copytuple(trigger_row_version(table, lfirst_int(cell), true)), slot,
						   false);
		numbers = lappend_int(numbers, lfirst_int(cell));
		slots = lappend(slots, slot);
	}
	prechecks_wait(prechecks_request(numbers, slots, deferred), numbers, deferred);
}

bool
precheck_covers(OpenTable *table, Oid constraint, ItemPointer tid)
{
	int current = trigger_row_firing();
	TriggerRow *row;

#ifdef COLOCATE_FAULT_POINTS
	if (GetConfigOption("fault_point.ignore_prechecks", true, false) != NULL)
		return false;
#endif
	if (current == NO_TRIGGER_ROW || !trigger_row_is_on(current, table->dist))
		return false;
	row = trigger_row(current);

	/* If a trigger fires that we have not foreseen, "current" may be another row. */
	if (!ItemPointerIsValid(&row->new) || !ItemPointerEquals(tid, &row->new) ||
		!list_member_oid(row->set->checks, constraint))
		return false;
	if (!trigger_row_is_prechecked(row) && !row->tried_all)
	{
		MemoryContext scratch =
			AllocSetContextCreate(workspace->context, "colocate checks", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		precheck_ahead(table, current);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}

	/* A partial precheck leaves out the keys that check_timing.c takes to be deferred. */
	return trigger_row_is_prechecked(row) &&
		   !(row->partial && list_member_oid(checks_deferred(table->shell), constraint));
}
