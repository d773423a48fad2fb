/*
 * key_value.c
 *	  A key's value: taken from a row, hashed, sent, and searched for in a leaf.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/catcache.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"

#define key_value_type(key, value, i) ((value)->types ? (value)->types[i] : (key)->columns[i].type)

const KeyValue *
key_value_of(const Key *key, TupleTableSlot *row, RowKeyValue *room)
{
	if (unlikely(key->ncolumns > INDEX_MAX_KEYS))
		elog(ERROR, "key has more than %d columns", INDEX_MAX_KEYS);
	for (int i = 0; i < key->ncolumns; i++)
		room->values[i] = slot_getattr(row, key->columns[i].attnum, &room->nulls[i]);
	room->value = (KeyValue){room->values, room->nulls, NULL};
	return &room->value;
}

bool
key_value_has_null(const Key *key, const KeyValue *value)
{
	return memchr(value->nulls, true, key->ncolumns) != NULL;
}

uint64
key_value_hash(const Key *key, const KeyValue *value)
{
	return key_hash(key, value->values, value->nulls, value->types);
}

int
key_value_partition(const DistTable *table, const Key *key, const KeyValue *value)
{
	if (table->zone->npartitions == 1)
		return 0;
	return hash_partition(table->zone, key_value_hash(key, value));
}

bool
key_is_unchanged(const Key *key, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		AttrNumber attnum = key->columns[i].attnum;
		Form_pg_attribute column = TupleDescAttr(new->tts_tupleDescriptor, attnum - 1);
		bool was_null;
		bool is_null;
		Datum before = slot_getattr(old, attnum, &was_null);
		Datum after = slot_getattr(new, attnum, &is_null);

		if (was_null != is_null ||
			(!is_null && !datum_image_eq(before, after, column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

void
table_key_write(StringInfo out, const DistTable *table, const Key *key)
{
	pq_sendint32(out, table->id);
	pq_sendint32(out, OidIsValid(key->directory) ? dist_table(key->directory)->id : 0);
}

const Key *
table_key_read(StringInfo in, const DistTable **table)
{
	int id = pq_getmsgint(in, 4);
	const Key *key = dist_table_key(id, pq_getmsgint(in, 4));

	*table = dist_table_by_id(id);
	return key;
}

void
key_value_write(StringInfo out, const Key *key, const KeyValue *value)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		object_write(out, TypeRelationId, key_value_type(key, value, i));
		value_write(out, key_value_type(key, value, i), value->values[i], value->nulls[i]);
	}
}

KeyValue
key_value_read(StringInfo in, const Key *key)
{
	KeyValue value = {palloc(key->ncolumns * sizeof(Datum)), palloc(key->ncolumns * sizeof(bool)),
					  palloc(key->ncolumns * sizeof(Oid))};

	for (int i = 0; i < key->ncolumns; i++)
	{
		value.types[i] = object_read(in, TypeRelationId);
		value.values[i] = value_read(in, value.types[i], &value.nulls[i]);
	}
	return value;
}

/* Searching a leaf */

/* A column's equality with values of one type. */
typedef struct Equality
{
	Oid type;
	FmgrInfo function;
} Equality;

typedef struct Search
{
	Relation leaf;
	const Key *key;
	const KeyValue *values;
	int count;
	Snapshot snapshot;
	RowVisitor visit;
	void *arg;
	TupleTableSlot *row;
	Equality equalities[INDEX_MAX_KEYS];
} Search;

typedef struct HashedValue
{
	uint64 hash;
	int position;
} HashedValue;

/* The type under which an operator family knows a type, such as text for varchar. */
static Oid
family_type(Oid family, int strategy, Oid type)
{
	CatCList *members;
	Oid known = InvalidOid;

	type = getBaseType(type);
	if (OidIsValid(get_opfamily_member(family, type, type, strategy)))
		return type;

	members = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(family));
	for (int i = 0; i < members->n_members && !OidIsValid(known); i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (IsBinaryCoercible(type, member->amoplefttype))
			known = member->amoplefttype;
	}
	ReleaseSysCacheList(members);
	return known;
}

static FmgrInfo *
equality_with(const KeyColumn *column, Oid type, Equality *known)
{
	Oid family = column->hash_family;
	Oid equals;

	if (known->type == type)
		return &known->function;

	equals = get_opfamily_member(family, family_type(family, HTEqualStrategyNumber, column->type),
								 family_type(family, HTEqualStrategyNumber, type),
								 HTEqualStrategyNumber);
	if (!OidIsValid(equals))
		elog(ERROR, "no equality between key types %u and %u", column->type, type);
	fmgr_info(get_opcode(equals), &known->function);
	known->type = type;
	return &known->function;
}

static bool
row_matches(const Key *key, TupleTableSlot *row, const KeyValue *value, Equality *equalities)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		const KeyColumn *column = &key->columns[i];
		FmgrInfo *equals = equality_with(column, key_value_type(key, value, i), &equalities[i]);
		bool isnull;
		Datum datum = slot_getattr(row, column->attnum, &isnull);

		if (isnull ||
			!DatumGetBool(FunctionCall2Coll(equals, column->collation, datum, value->values[i])))
			return false;
	}
	return true;
}

bool
row_has_key_value(const Key *key, TupleTableSlot *row, const KeyValue *value)
{
	Equality equalities[INDEX_MAX_KEYS] = {0};

	return row_matches(key, row, value, equalities);
}

/* Returns whether to go on. */
static bool
offer_row(Search *search, int position)
{
	return !row_matches(search->key, search->row, &search->values[position], search->equalities) ||
		   search->visit(search->row, position, search->arg);
}

static bool
scan_key_make(ScanKey scan_key, Relation index, int place, const Key *key, const KeyValue *value)
{
	Oid family = index->rd_opfamily[place];

	for (int i = 0; i < key->ncolumns; i++)
	{
		const KeyColumn *column = &key->columns[i];
		Oid type;
		Oid equals;

		if (column->attnum != index->rd_index->indkey.values[place] ||
			column->btree_family != family || column->collation != index->rd_indcollation[place])
			continue;
		type = family_type(family, BTEqualStrategyNumber, key_value_type(key, value, i));
		equals =
			get_opfamily_member(family, index->rd_opcintype[place], type, BTEqualStrategyNumber);
		if (!OidIsValid(equals))
			return false;
		ScanKeyEntryInitialize(scan_key, 0, place + 1, BTEqualStrategyNumber, type,
							   column->collation, get_opcode(equals), value->values[i]);
		return true;
	}
	return false;
}

/* Makes a scan key for each leading column of the index that is part of the key. */
static int
scan_keys_make(ScanKey scan_keys, Relation index, const Key *key, const KeyValue *value)
{
	int count = 0;

	while (count < IndexRelationGetNumberOfKeyAttributes(index) &&
		   scan_key_make(&scan_keys[count], index, count, key, value))
		count++;
	return count;
}

static bool
index_is_complete(Relation index, Snapshot snapshot)
{
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;

	/* Such an index lacks row versions that were already outdated when it was built. */
	return !index->rd_index->indcheckxmin || snapshot->snapshot_type != SNAPSHOT_MVCC ||
		   TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								 snapshot->xmin);
}

static Relation
best_index(Search *search)
{
	List *indexes = RelationGetIndexList(search->leaf);
	ScanKeyData scan_keys[INDEX_MAX_KEYS];
	Relation best = NULL;
	int best_count = 0;
	ListCell *cell;

	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Relation loser = index;
		int count = index_is_complete(index, search->snapshot)
						? scan_keys_make(scan_keys, index, search->key, &search->values[0])
						: 0;

		if (count > best_count)
		{
			loser = best;
			best = index;
			best_count = count;
		}
		if (loser != NULL)
			index_close(loser, AccessShareLock);
		if (best_count == search->key->ncolumns)
			break;
	}
	list_free(indexes);
	return best;
}

static bool
search_index(Search *search, Relation index)
{
	bool go_on = true;

	for (int position = 0; go_on && position < search->count; position++)
	{
		ScanKeyData scan_keys[INDEX_MAX_KEYS];
		int nkeys = scan_keys_make(scan_keys, index, search->key, &search->values[position]);
		IndexScanDesc scan = index_scan_begin(search->leaf, index, search->snapshot, nkeys);

		CHECK_FOR_INTERRUPTS();
		index_rescan(scan, scan_keys, nkeys, NULL, 0);
		while (go_on && index_getnext_slot(scan, ForwardScanDirection, search->row))
			go_on = offer_row(search, position);
		index_endscan(scan);
	}
	return go_on;
}

static int
hashed_value_compare(const void *a, const void *b)
{
	uint64 left = ((const HashedValue *) a)->hash;
	uint64 right = ((const HashedValue *) b)->hash;

	return left < right ? -1 : left > right;
}

static bool
offer_row_by_hash(Search *search, const HashedValue *hashed, uint64 hash)
{
	HashedValue wanted = {hash};
	const HashedValue *hit =
		bsearch(&wanted, hashed, search->count, sizeof(HashedValue), hashed_value_compare);

	if (hit == NULL)
		return true;
	while (hit > hashed && hit[-1].hash == hash)
		hit--;
	for (; hit < hashed + search->count && hit->hash == hash; hit++)
		if (!offer_row(search, hit->position))
			return false;
	return true;
}

static bool
search_heap(Search *search)
{
	HashedValue *hashed = palloc(search->count * sizeof(HashedValue));
	TableScanDesc scan = table_beginscan(search->leaf, search->snapshot, 0, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate key", ALLOCSET_DEFAULT_SIZES);
	bool go_on = true;

	for (int i = 0; i < search->count; i++)
		hashed[i] = (HashedValue){key_value_hash(search->key, &search->values[i]), i};
	qsort(hashed, search->count, sizeof(HashedValue), hashed_value_compare);

	while (go_on && table_scan_getnextslot(scan, ForwardScanDirection, search->row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		RowKeyValue room;
		uint64 hash = key_value_hash(search->key, key_value_of(search->key, search->row, &room));

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		go_on = offer_row_by_hash(search, hashed, hash);
	}

	table_endscan(scan);
	MemoryContextDelete(scratch);
	pfree(hashed);
	return go_on;
}

bool
key_search(Relation leaf, const Key *key, const KeyValue *values, int count, Snapshot snapshot,
		   RowVisitor visit, void *arg)
{
	Search search = {leaf, key, values, count, snapshot, visit, arg, table_slot_create(leaf, NULL)};
	Relation index = best_index(&search);
	bool finished = index ? search_index(&search, index) : search_heap(&search);

	if (index != NULL)
		index_close(index, AccessShareLock);
	ExecDropSingleTupleTableSlot(search.row);
	return finished;
}
