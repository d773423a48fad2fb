/*
 * verify_leaves.c
 *	  Checks a table's leaves: that they are there, in shape, alike, and hold their own rows.
 *
 * Each node reads each of its leaves once.  It sends back faults and a digest,
 * and no rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "cluster/verify/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"

/* One node's check of one table. */
typedef struct Check
{
	const DistTable *table;
	Relation shell;
	const char *name;
	Snapshot snapshot;
	FmgrInfo *outputs;
	StringInfo faults;
} Check;

/* Says what is wrong with a row's place, or returns NULL.  verify_chain() sees to chained rows. */
static char *
misplacement(const Check *check, TupleTableSlot *slot, int partition)
{
	const Key *key = &check->table->keys[0];
	Datum *values = palloc(key->ncolumns * sizeof(Datum));
	bool *nulls = palloc(key->ncolumns * sizeof(bool));
	bool hashed = !OidIsValid(key->directory);
	int expected;

	for (int i = 0; i < key->ncolumns; i++)
	{
		values[i] = slot_getattr(slot, key->columns[i].attnum, &nulls[i]);
		hashed |= nulls[i];
	}
	if (!hashed)
		return NULL;

	expected = hash_partition(check->table->zone, key_hash(key, values, nulls, NULL));
	if (expected == partition)
		return NULL;
	return psprintf("%s belongs in partition %d", describe_key(check->table, key, values, nulls),
					expected);
}

static Digest
scan_leaf(const Check *check, Relation leaf, int partition)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate verify row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *slot = table_slot_create(leaf, NULL);
	TableScanDesc scan = table_beginscan(leaf, check->snapshot, 0, NULL);
	Digest digest = {.taken = true};
	uint64 misplaced = 0;

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		char *fault;

		CHECK_FOR_INTERRUPTS();
		digest_add(&digest, check->outputs, slot);

		fault = check->table->zone->npartitions > 1 ? misplacement(check, slot, partition) : NULL;
		if (fault != NULL && ++misplaced <= MAX_LISTED_FAULTS)
			fault_write(check->faults, FAULT_MISPLACED_ROW, check->name, partition, fault);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	if (misplaced > MAX_LISTED_FAULTS)
		fault_write(check->faults, FAULT_MISPLACED_ROW, check->name, partition,
					psprintf("and " UINT64_FORMAT " more", misplaced - MAX_LISTED_FAULTS));

	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextDelete(scratch);
	return digest;
}

/* Says how the columns differ, or returns NULL. */
static char *
column_difference(TupleDesc shell, TupleDesc leaf)
{
	if (leaf->natts != shell->natts)
		return psprintf("it has %d columns, and the table has %d", leaf->natts, shell->natts);

	for (int i = 0; i < shell->natts; i++)
	{
		Form_pg_attribute wanted = TupleDescAttr(shell, i);
		Form_pg_attribute had = TupleDescAttr(leaf, i);

		if (had->attisdropped && wanted->attisdropped)
			continue;
		if (had->atttypid != wanted->atttypid || had->atttypmod != wanted->atttypmod ||
			had->attcollation != wanted->attcollation ||
			strcmp(NameStr(had->attname), NameStr(wanted->attname)) != 0)
			return psprintf("its column %d is not like the table's", i + 1);
	}
	return NULL;
}

static bool
indexes_match(Oid original_oid, Oid clone_oid)
{
	Relation original = index_open(original_oid, AccessShareLock);
	Relation clone = index_open(clone_oid, AccessShareLock);
	Form_pg_index wanted = original->rd_index;
	Form_pg_index had = clone->rd_index;
	bool match =
		had->indisvalid && had->indisready && clone->rd_rel->relam == original->rd_rel->relam &&
		had->indisunique == wanted->indisunique && had->indnatts == wanted->indnatts &&
		memcmp(had->indkey.values, wanted->indkey.values, had->indnatts * sizeof(int16)) == 0 &&
		equal(RelationGetIndexExpressions(clone), RelationGetIndexExpressions(original)) &&
		equal(RelationGetIndexPredicate(clone), RelationGetIndexPredicate(original));

	index_close(clone, AccessShareLock);
	index_close(original, AccessShareLock);
	return match;
}

static void
check_indexes(const Check *check, Relation leaf, int partition)
{
	List *lacking = NIL;
	ListCell *cell;

	/*
	 * Our lock does not keep CREATE INDEX away.  If that committed after we had
	 * listed the leaf's indexes and before we listed the shell's, the leaf would
	 * seem to lack one.  In this order the new index shows in the leaf alone,
	 * and is passed over because it has an original.
	 */
	foreach (cell, RelationGetIndexList(check->shell))
		if (get_index_isvalid(lfirst_oid(cell)))
			lacking = lappend_oid(lacking, lfirst_oid(cell));

	AcceptInvalidationMessages();
	foreach (cell, RelationGetIndexList(leaf))
	{
		Oid clone = lfirst_oid(cell);
		Oid original = leaf_original(clone);

		if (list_member_oid(lacking, original) && indexes_match(original, clone))
			lacking = list_delete_oid(lacking, original);
		else if (!OidIsValid(original) && get_index_isvalid(clone))
			fault_write(check->faults, FAULT_MISSHAPEN_LEAF, check->name, partition,
						psprintf("it has index %s, which the table lacks",
								 quote_identifier(get_rel_name(clone))));
	}
	foreach (cell, lacking)
		fault_write(check->faults, FAULT_MISSHAPEN_LEAF, check->name, partition,
					psprintf("it has no valid index like %s",
							 quote_identifier(get_rel_name(lfirst_oid(cell)))));
}

static Digest
check_leaf(const Check *check, Oid oid, int partition)
{
	Relation leaf = table_open(oid, AccessShareLock);
	char *difference = column_difference(RelationGetDescr(check->shell), RelationGetDescr(leaf));
	Digest digest = {0};

	if (difference != NULL)
		fault_write(check->faults, FAULT_MISSHAPEN_LEAF, check->name, partition, difference);
	else
	{
		/* Reading an index's expressions evaluates their constant parts. */
		OwnerRights rights = owner_rights_begin(check->shell);

		check_indexes(check, leaf, partition);
		owner_rights_end(rights);
		digest = scan_leaf(check, leaf, partition);
	}
	table_close(leaf, AccessShareLock);
	return digest;
}

/*
 * A move may commit between our reading of the placement and of the list of
 * leaves.  If it added a replica here, the leaf is newer than the placement; if
 * it dropped one, older.  So both are read again before a leaf is called extra.
 */
static bool
is_extra(const DistTable *table, Oid leaf, int partition)
{
	const Zone *zone;

	AcceptInvalidationMessages();
	zone = zone_by_id(table->zone->id);
	if (partition < zone->npartitions &&
		node_set_has(zone->partitions[partition].written | zone->partitions[partition].stale,
					 cluster_get()->self))
		return false;
	return list_member_oid(leaf_clones(table->relid), leaf);
}

/* Fills in a digest for each partition that is in sync here. */
static void
check_leaves(const Check *check, Digest *digests)
{
	const Zone *zone = check->table->zone;
	int self = cluster_get()->self;
	Oid leaves[MAX_PARTITIONS] = {0};
	ListCell *cell;

	foreach (cell, leaf_clones(check->table->relid))
	{
		int partition = leaf_partition(lfirst_oid(cell));

		if (partition < 0)
			continue;
		if (is_extra(check->table, lfirst_oid(cell), partition))
			fault_write(check->faults, FAULT_EXTRA_LEAF, check->name, partition,
						"the partition is not placed on this node");
		else if (OidIsValid(leaves[partition]))
			fault_write(check->faults, FAULT_EXTRA_LEAF, check->name, partition,
						"the partition has another leaf on this node");
		else
			leaves[partition] = lfirst_oid(cell);
	}

	for (int p = 0; p < zone->npartitions; p++)
	{
		if (!node_set_has(zone->partitions[p].copies, self))
			continue;
		if (OidIsValid(leaves[p]))
			digests[p] = check_leaf(check, leaves[p], p);
		else
			fault_write(check->faults, FAULT_MISSING_LEAF, check->name, p,
						"the partition is placed on this node");
	}
}

void
serve_check_leaves(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));
	Check check = {.table = table, .faults = reply};
	Digest *digests;

	check.snapshot = RegisterSnapshot(cut_read(body));
	check.shell = table_open(table->relid, NoLock);
	check.name = describe_table(table);
	check.outputs = digest_outputs(RelationGetDescr(check.shell));
	digests = palloc0(table->zone->npartitions * sizeof(Digest));

	check_leaves(&check, digests);
	faults_end(reply);
	appendBinaryStringInfo(reply, (char *) digests, table->zone->npartitions * sizeof(Digest));

	table_close(check.shell, NoLock);
	UnregisterSnapshot(check.snapshot);
}

int
node_to_read(const Verification *verification, const Zone *zone, int partition)
{
	const Partition *copies = &zone->partitions[partition];

	if (node_set_has(verification->nodes, copies->primary))
		return copies->primary;
	return node_set_next(copies->copies & verification->nodes, -1);
}

static Digest
digest_in(StringInfo reply, int partition)
{
	Digest digest = {0};

	if (reply->cursor + (partition + 1) * sizeof(Digest) <= reply->len)
		memcpy(&digest, reply->data + reply->cursor + partition * sizeof(Digest), sizeof(Digest));
	return digest;
}

/* Returns whether the partition could be read on the node given by node_to_read(). */
static bool
compare_replicas(Verification *verification, const DistTable *table, int partition,
				 StringInfo *replies)
{
	int reference = node_to_read(verification, table->zone, partition);
	Digest expected = reference != NO_NODE ? digest_in(replies[reference], partition) : (Digest){0};

	if (!expected.taken)
		return false;

	foreach_node_id (node, verification->nodes)
	{
		const char *reference_name = cluster_get()->members[reference].name;
		Digest found = digest_in(replies[node], partition);
		char *detail;

		if (!found.taken || (found.rows == expected.rows && found.sum == expected.sum))
			continue;
		if (found.rows != expected.rows)
			detail =
				psprintf("its row count is " UINT64_FORMAT ", and that of %s is " UINT64_FORMAT,
						 found.rows, reference_name, expected.rows);
		else
			detail = psprintf("it has other values than %s", reference_name);
		report_fault(verification, (Fault){FAULT_REPLICAS_DIFFER, node, describe_table(table),
										   partition, detail});
	}
	return true;
}

bool
verify_leaves(Verification *verification, const DistTable *table, Cut *cut)
{
	StringInfo replies[MAX_NODES];
	StringInfoData body;
	bool readable = true;

	initStringInfo(&body);
	pq_sendint32(&body, table->id);
	cut_write(&body, cut);
	fan_out(verification->nodes, REQUEST_CHECK_LEAVES, EFFECT_READS, &body, replies);

	foreach_node_id (node, verification->nodes)
		faults_read(verification, node, replies[node]);
	for (int p = 0; p < table->zone->npartitions; p++)
		readable &= compare_replicas(verification, table, p, replies);
	return readable;
}
