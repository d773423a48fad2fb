/*
 * progress.c
 *	  How far each node had got, by which one that has gone back is found out.
 *
 * A node's *progress* is its incarnation and the position of its last commit in the WAL.
 * The position alone would not do, since an old copy writes on from where it was.  So
 * colocate.incarnation lists where each of a node's incarnations ended, as the next one
 * found it, and the node has all that a peer remembers if that is in the list.
 *
 * A position is told only once it is flushed, and is the end of a record, so recovery
 * after a crash always gets that far.  What a peer remembers is replaced only by what
 * comes over a link, and so only after the node has checked it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/upcalls.h"
#include "network/codec/codec.h"
#include "network/protocol/internal.h"

enum
{
	PROGRESS_NODE,
	PROGRESS_TERM,
	PROGRESS_INCARNATION,
	PROGRESS_POSITION
};

enum
{
	INCARNATION_ID,
	INCARNATION_DATABASE,
	INCARNATION_ENDED, /* zero for the last */
	INCARNATION_GONE_BACK
};

#define COLUMN_COUNT 4

/* Of either table.  Their columns are all of 64 bits, and never null. */
typedef struct Row
{
	uint64 values[COLUMN_COUNT];
	ItemPointerData tid;
} Row;

static Relation
open_table(const char *name, LOCKMODE mode)
{
	return table_open(get_relname_relid(name, catalog_namespace()), mode);
}

/* The lock that it leaves keeps the TIDs valid. */
static List *
list_rows(const char *name)
{
	Relation rel = open_table(name, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(RelationGetRelid(rel)));
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	List *rows = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Row *row = palloc(sizeof(Row));
		bool isnull;

		for (int i = 0; i < COLUMN_COUNT; i++)
			row->values[i] =
				DatumGetUInt64(heap_getattr(tuple, i + 1, RelationGetDescr(rel), &isnull));
		row->tid = tuple->t_self;
		rows = lappend(rows, row);
	}
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
	return rows;
}

/* Either may be NULL. */
static void
replace_row(const char *name, Row *old, const Row *new)
{
	Relation rel = open_table(name, RowExclusiveLock);
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT] = {0};

	if (old != NULL)
		simple_heap_delete(rel, &old->tid);
	if (new != NULL)
	{
		for (int i = 0; i < COLUMN_COUNT; i++)
			values[i] = UInt64GetDatum(new->values[i]);
		simple_heap_insert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	}
	table_close(rel, NoLock);
}

/* Peers */

static bool
is_beyond(Progress a, Progress b)
{
	return a.position != InvalidXLogRecPtr &&
		   (a.term != b.term ? a.term > b.term : a.position > b.position);
}

void
progress_note(int node, Progress progress)
{
	Identities *identities = upcalls.identities(false);

	if (identities == NULL)
		return;
	SpinLockAcquire(&identities->mutex);
	if (is_beyond(progress, identities->heard[node]))
		identities->heard[node] = progress;
	SpinLockRelease(&identities->mutex);
}

static Progress
progress_of_row(const Row *row)
{
	return (Progress){(int64) row->values[PROGRESS_TERM], row->values[PROGRESS_INCARNATION],
					  row->values[PROGRESS_POSITION]};
}

static int
node_of_row(const Row *row)
{
	return (int) (row->values[PROGRESS_NODE] % MAX_NODES);
}

static void
note_gone_back(Identities *identities, int64 term)
{
	SpinLockAcquire(&identities->mutex);
	identities->gone_back_term = Max(identities->gone_back_term, term);
	identities->position = InvalidXLogRecPtr;
	SpinLockRelease(&identities->mutex);
}

/*
 * Reads the tables into shared memory, if nobody has yet.  Several backends may do that at once,
 * since every value only rises.
 *
 * A backend that sees "loaded" goes on to read gone_back_term without the spinlock.  Without the
 * barriers it could get the value from before another backend's loading, and serve from a database
 * that is known to have gone back.
 */
static Identities *
loaded_identities(void)
{
	Identities *identities = upcalls.identities(true);
	ListCell *cell;

	if (likely(identities->loaded))
	{
		pg_read_barrier();
		return identities;
	}
	foreach (cell, list_rows("progress"))
		progress_note(node_of_row(lfirst(cell)), progress_of_row(lfirst(cell)));
	foreach (cell, list_rows("incarnation"))
		if (((Row *) lfirst(cell))->values[INCARNATION_GONE_BACK] != 0)
			note_gone_back(identities,
						   (int64) ((Row *) lfirst(cell))->values[INCARNATION_GONE_BACK]);
	pg_write_barrier();
	identities->loaded = true;
	return identities;
}

Progress
progress_heard(int node)
{
	Identities *identities = loaded_identities();
	Progress progress;

	SpinLockAcquire(&identities->mutex);
	progress = identities->heard[node];
	SpinLockRelease(&identities->mutex);
	return progress;
}

void
progress_store(int node, Progress progress)
{
	Row row = {{node, progress.term, progress.incarnation, progress.position}};

	if (progress.position != InvalidXLogRecPtr)
		replace_row("progress", NULL, &row);
}

/* Leaves one row for each peer, with the most that is known. */
void
progress_save(void)
{
	Progress heard[MAX_NODES];
	NodeSet stored = 0;
	List *rows;
	ListCell *cell;

	if (node_set_size(cluster_get()->roster) == 1)
		return;
	rows = list_rows("progress");
	foreach (cell, rows)
		progress_note(node_of_row(lfirst(cell)), progress_of_row(lfirst(cell)));
	for (int node = 0; node < MAX_NODES; node++)
		heard[node] = progress_heard(node);
	foreach (cell, rows)
	{
		int node = node_of_row(lfirst(cell));

		if (node_set_has(stored, node) || is_beyond(heard[node], progress_of_row(lfirst(cell))))
			replace_row("progress", lfirst(cell), NULL);
		else
			stored |= NODE_SET(node);
	}
	foreach_node_id (node, cluster_get()->roster & ~stored)
		progress_store(node, heard[node]);
}

/* This node */

/*
 * A position beyond GetFlushRecPtr(), as after an asynchronous commit, is passed over.  A peer
 * would remember it, a crash could lose it, and the node would then seem to have gone back.
 *
 * The position is checked again under the lock, because note_gone_back() may have withdrawn it
 * meanwhile.
 */
void
progress_advance(XLogRecPtr end)
{
	Identities *identities = upcalls.identities(false);

	if (identities == NULL || identities->position == InvalidXLogRecPtr ||
		end > GetFlushRecPtr(NULL))
		return;
	SpinLockAcquire(&identities->mutex);
	if (identities->position != InvalidXLogRecPtr)
		identities->position = Max(identities->position, end);
	SpinLockRelease(&identities->mutex);
}

XLogRecPtr
progress_position(void)
{
	Identities *identities = upcalls.identities(false);
	XLogRecPtr position;

	if (identities == NULL)
		return InvalidXLogRecPtr;
	SpinLockAcquire(&identities->mutex);
	position = identities->position;
	SpinLockRelease(&identities->mutex);
	return position;
}

static void
write_progress(StringInfo out, Progress progress)
{
	pq_sendint64(out, progress.term);
	pq_sendint64(out, progress.incarnation);
	pq_sendint64(out, progress.position);
}

static int64
own_term(void)
{
	return cluster_get()->members[cluster_get()->self].term;
}

void
progress_write(StringInfo out, XLogRecPtr position)
{
	bool tells = progress_position() != InvalidXLogRecPtr;

	write_progress(out,
				   (Progress){own_term(), own_incarnation(), tells ? position : InvalidXLogRecPtr});
}

Progress
progress_read(StringInfo in)
{
	Progress progress;

	progress.term = pq_getmsgint64(in);
	progress.incarnation = pq_getmsgint64(in);
	progress.position = pq_getmsgint64(in);
	return progress;
}

/*
 * Progress of an earlier term is withheld.  It may be that of another node that had the same id, or
 * of this one before its replicas were copied anew.
 */
void
progress_show(StringInfo out, int node)
{
	Progress heard = progress_heard(node);

	write_progress(out, heard.term >= cluster_get()->members[node].term ? heard : (Progress){0});
}

/*
 * The last in the list ended where recovery did.  But if it is of another database, this one is a
 * copy by CREATE DATABASE, which leaves no trace of where in the WAL it was made.  Then none of
 * that incarnation's commits count as being here.
 */
static XLogRecPtr
end_of(const Row *incarnation)
{
	if (incarnation->values[INCARNATION_ENDED] != 0)
		return incarnation->values[INCARNATION_ENDED];
	return incarnation->values[INCARNATION_DATABASE] == MyDatabaseId ? position_at_start() : 1;
}

/* A virtual machine can go back with its memory, and so within one incarnation. */
static bool
has_reached(Progress progress)
{
	ListCell *cell;

	if (progress.incarnation == own_incarnation())
		return progress.position <= GetFlushRecPtr(NULL);
	foreach (cell, list_rows("incarnation"))
		if (((Row *) lfirst(cell))->values[INCARNATION_ID] == progress.incarnation)
			return progress.position <= end_of(lfirst(cell));
	return false;
}

void
progress_check(StringInfo in)
{
	Progress remembered = progress_read(in);

	if (remembered.position == InvalidXLogRecPtr || remembered.term < own_term() ||
		remembered.term <= loaded_identities()->gone_back_term || has_reached(remembered))
		return;

	note_gone_back(loaded_identities(), remembered.term);
	ereport(LOG,
			errmsg("node \"%s\" has been put back from an older copy",
				   cluster_get()->members[cluster_get()->self].name),
			errdetail("Another node knows of a commit at %X/%X that it does not have.",
					  LSN_FORMAT_ARGS(remembered.position)));
}

int64
gone_back_term(void)
{
	return loaded_identities()->gone_back_term;
}

bool
has_gone_back(void)
{
	return gone_back_term() >= own_term();
}

/* Returns whether the list had this incarnation, and that it has gone back, already. */
static bool
list_incarnation(int64 gone_back)
{
	List *rows = list_rows("incarnation");
	Row own = {{own_incarnation(), MyDatabaseId, 0, gone_back}};
	Row *listed = NULL;
	ListCell *cell;

	foreach (cell, rows)
	{
		Row *row = lfirst(cell);
		Row ended = *row;

		ended.values[INCARNATION_ENDED] = end_of(row);
		if (row->values[INCARNATION_ID] == own_incarnation())
			listed = row;
		else if (row->values[INCARNATION_ENDED] == 0)
			replace_row("incarnation", row, &ended);
	}
	if (listed != NULL && (int64) listed->values[INCARNATION_GONE_BACK] == gone_back)
		return true;
	replace_row("incarnation", listed, &own);
	ForceSyncCommit();
	return false;
}

/*
 * Starts telling this incarnation's progress, once the list has it durably.  Otherwise a peer could
 * remember an incarnation that a crash then takes off the list, and the node would seem to have
 * gone back.  So one call adds the row, and the next, in a new transaction, sets the position.
 *
 * A node that has gone back tells nothing until it has a new term.  Its peers would otherwise
 * replace what they remember, which is the only evidence of the loss.
 */
bool
progress_enroll(void)
{
	Identities *identities = loaded_identities();
	int64 gone_back = identities->gone_back_term;
	int64 term = own_term();

	if (progress_position() != InvalidXLogRecPtr ||
		(node_set_size(cluster_get()->roster) == 1 && gone_back == 0))
		return false;
	if (!list_incarnation(gone_back))
		return true;
	SpinLockAcquire(&identities->mutex);
	if (identities->gone_back_term < term)
		identities->position = position_at_start();
	SpinLockRelease(&identities->mutex);
	return false;
}
