/*
 * reclaim.c
 *	  Removes the entries of a chain's directory that no row needs.
 *
 * An entry names the partition of all rows with its value, and a value without an entry has no
 * rows.  So an entry may go if that partition has no row with the value, of the parent or of any
 * child, orphans included, and none is on its way.  One transaction takes a batch of entries, and
 *
 * 1. leaves out those that are in use, so that their writers never meet a lock;
 * 2. locks the rest exclusively, passing over any that somebody has locked;
 * 3. searches the partitions that the locked versions name, on their primaries;
 * 4. deletes the entries for which it has found nothing.
 *
 * The search counts every version of a row that VACUUM could not remove: also one that is not
 * committed yet, and a deleted one that a snapshot may show.
 *
 * Writers.  A child's writer locks the entry before it stores its row, and so does whoever
 * relocates rows.  One that asks after step 2 waits for us, and makes a new entry if this one is
 * gone.  One that asked before has given up the lock, so it has either failed or stored all of its
 * rows.  It may still be prepared on their node, and step 3 finds them all the same.  That also
 * covers a lock that was lost with a link or in a failover, since a writer confirms its locks, and
 * checks the barrier, after its last write.  A parent's writer stores its row first, perhaps in a
 * partition that we do not search.  But its claim is still to come, and makes an entry or takes
 * over the one that we have left.  A new entry tells it that there is neither another parent nor a
 * child to fetch, which is what we found.  An update that keeps the value and the partition does
 * not touch the entry, but one version of its row or another is there all the while.  A deferred
 * foreign key changes nothing: until its check, the child is an orphan like any other.
 *
 * Readers.  Entries are deleted like rows, so a cursor or an old snapshot goes on seeing the entry
 * with the rows that it sees.  A hint is believed only if a row confirms it.  Since all rows with
 * the value were gone for good, no snapshot shows one of them together with one under a new entry.
 * The exception would be that of a writer which keeps its snapshot, and directory_entry.c fails
 * that one.
 *
 * SERIALIZABLE.  A reader that has found rows in the old partition has its predicate locks there,
 * and would miss a conflict with whoever adds a row under a new entry.  But its snapshot keeps
 * those rows, and so the entry, until it commits or is prepared on their node.  We wait for the
 * prepared ones after step 3.  A writer whose snapshot lacks the old entry therefore began after
 * that reader had committed, and any other fails.
 *
 * Moves and failover.  We take a writer's lock on each partition that we search or change, so its
 * primary stays.  A failover keeps us from committing, as it does any writer.  Nor can one bring
 * back a row that we took for deleted: we open a leaf after taking a snapshot, which waits until
 * the commits that the snapshot shows are final, and that snapshot keeps what later ones delete.
 *
 * DDL.  The caller's locks keep the tables of the chain the same, and keep new children out of it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "storage/procarray.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/clock.h"
#include "base/util/fault.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/directory/internal.h"
#include "transaction/commit/commit.h"

/* Large, because each batch scans the partitions of a child whose key has no index. */
#define BATCH_ENTRIES 20000
#define REQUEST_BLOCKS 32

/* A commit takes far less.  Meanwhile, whoever brings back one of the batch's values waits. */
#define BRANCH_PATIENCE_MS 500

typedef struct Entry
{
	KeyValue value;
	int home;			 /* its own partition, in the directory */
	int partition;		 /* the one that it names */
	ItemPointerData tid; /* global, once it is locked */
	bool stays;
} Entry;

/* Replies whether more blocks follow, and then with the entries in these. */
static void
serve_list_entries(StringInfo body, StringInfo reply)
{
	const DistTable *directory = dist_table_by_id(pq_getmsgint(body, 4));
	int partition = pq_getmsgint(body, 2);
	BlockNumber start = pq_getmsgint(body, 4);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Relation leaf = leaf_open(directory, partition, AccessShareLock);
	TupleTableSlot *entry = table_slot_create(leaf, NULL);
	TableScanDesc scan = table_beginscan_strat(leaf, snapshot, 0, NULL, true, false);
	BlockNumber nblocks = ((HeapScanDesc) scan)->rs_nblocks;

	pq_sendbyte(reply, start + REQUEST_BLOCKS < nblocks);
	if (start < nblocks)
		heap_setscanlimits(scan, start, Min(REQUEST_BLOCKS, nblocks - start));
	while (start < nblocks && table_scan_getnextslot(scan, ForwardScanDirection, entry))
	{
		RowKeyValue room;

		pq_sendint16(reply, entry_partition(entry));
		key_value_write(reply, &directory->keys[0],
						key_value_of(&directory->keys[0], entry, &room));
	}
	ExecDropSingleTupleTableSlot(entry);
	table_endscan(scan);
	table_close(leaf, AccessShareLock);
	UnregisterSnapshot(snapshot);
}

/*
 * The position is only a way through the entries.  One that an update or a move takes behind it is
 * left for the next time.
 */
static List *
entries_list(const DistTable *directory, ReclaimPosition *position)
{
	List *entries = NIL;

	while (list_length(entries) < BATCH_ENTRIES &&
		   position->partition < directory->zone->npartitions)
	{
		StringInfo body = makeStringInfo();
		int home = position->partition;
		StringInfo reply;

		pq_sendint32(body, directory->id);
		pq_sendint16(body, home);
		pq_sendint32(body, position->block);
		reply = request_wait(request_send(partition_reader(directory, home, NULL),
										  REQUEST_LIST_ENTRIES, EFFECT_READS, body));
		if (pq_getmsgbyte(reply))
			position->block += REQUEST_BLOCKS;
		else
			*position = (ReclaimPosition){.partition = home + 1};

		while (reply->cursor < reply->len)
		{
			Entry *entry = palloc0(sizeof(Entry));

			entry->home = home;
			entry->partition = pq_getmsgint(reply, 2);
			entry->value = key_value_read(reply, &directory->keys[0]);
			entries = lappend(entries, entry);
		}
	}
	return entries;
}

/* Searches a table for the entries' values, and returns the entries that need not stay. */
static List *
entries_search(List *entries, SearchPurpose purpose, const DistTable *table, const Key *key,
			   void (*visit)(const FoundRow *, void *))
{
	KeyValue *values = palloc(list_length(entries) * sizeof(KeyValue));
	int *partitions = palloc(list_length(entries) * sizeof(int));
	List *left = NIL;
	ListCell *cell;

	foreach (cell, entries)
	{
		Entry *entry = lfirst(cell);

		entry->stays = purpose == SEARCH_IDLE_ENTRIES;
		values[foreach_current_index(cell)] = entry->value;
		partitions[foreach_current_index(cell)] =
			table->is_directory ? entry->home : entry->partition;
	}
	row_search(&(RowSearch){.purpose = purpose,
							.table = table,
							.key = key,
							.count = list_length(entries),
							.values = values,
							.partitions = partitions,
							.cid = GetCurrentCommandId(false),
							.visit = visit,
							.arg = entries});

	foreach (cell, entries)
		if (!((Entry *) lfirst(cell))->stays)
			left = lappend(left, lfirst(cell));
	return left;
}

static void
note_use(const FoundRow *found, void *entries)
{
	((Entry *) list_nth(entries, found->position))->stays = true;
}

static List *
entries_unused(const DistTable *directory, List *entries)
{
	ListCell *cell;

	foreach (cell, chain_members(directory))
	{
		const DistTable *member = lfirst(cell);

		if (!member->is_partitioned)
			entries = entries_search(entries, SEARCH_USES, member,
									 dist_table_key(member->id, directory->id), note_use);
	}
	return entries;
}

static void
note_lock(const FoundRow *found, void *entries)
{
	Entry *entry = list_nth(entries, found->position);

	entry->stays = false;
	entry->tid = found->tid;
	entry->partition = entry_partition(found->row);
}

/* Replies whether the branches that are here now have all ended in time. */
static void
serve_outwait_branches(StringInfo body, StringInfo reply)
{
	Moment give_up = after_milliseconds(BRANCH_PATIENCE_MS);
	ListCell *cell;

	foreach (cell, branches_list())
	{
		while (TransactionIdIsInProgress(((Branch *) lfirst(cell))->xid))
		{
			if (steady_clock() >= give_up)
			{
				pq_sendbyte(reply, false);
				return;
			}
			pause_for(1);
		}
	}
	pq_sendbyte(reply, true);
}

static bool
branches_outwait(const DistTable *directory, List *entries)
{
	StringInfo replies[MAX_NODES];
	NodeSet nodes = 0;
	bool ended = true;
	ListCell *cell;

	foreach (cell, entries)
		nodes |= NODE_SET(primary_of(directory, ((Entry *) lfirst(cell))->partition));
	fan_out(nodes, REQUEST_OUTWAIT_BRANCHES, EFFECT_READS, makeStringInfo(), replies);
	foreach_node_id (node, nodes)
		ended &= pq_getmsgbyte(replies[node]) != 0;
	return ended;
}

static void
entries_delete(const DistTable *directory, List *entries)
{
	CommandId cid = GetCurrentCommandId(true);
	ListCell *cell;

	workspace_enter();
	foreach (cell, entries)
	{
		RowOp delete =
			row_op_at(OP_DELETE, open_table(directory->relid), &((Entry *) lfirst(cell))->tid, cid);

		outbox_add(&delete, NULL);
	}
	outbox_wait();
	changes_flush();
	workspace_leave();
	workspace_close();
}

bool
directory_reclaim(const DistTable *directory, ReclaimPosition *position)
{
	List *entries;

	Assert(!IsolationUsesXactSnapshot() && workspace == NULL);
	Assert(directory->is_directory && !OidIsValid(directory->unique_index));

	entries = entries_unused(directory, entries_list(directory, position));
	fault_point("before-entries-locked");
	entries =
		entries_search(entries, SEARCH_IDLE_ENTRIES, directory, &directory->keys[0], note_lock);
	entries = entries_unused(directory, entries);
	fault_point("before-entries-deleted");
	if (entries != NIL && branches_outwait(directory, entries))
		entries_delete(directory, entries);
	return position->partition < directory->zone->npartitions;
}

void
reclaim_init(void)
{
	request_register(REQUEST_LIST_ENTRIES, serve_list_entries);
	request_register(REQUEST_OUTWAIT_BRANCHES, serve_outwait_branches);
}
