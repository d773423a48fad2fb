/*
 * partition_lock.c
 *	  Keeps a partition's primary and backups the same while a transaction writes to it.
 *
 * A writer locks the partition on its coordinator alone, and looks up the
 * placement afterwards.  So it may wait for a move, but is never misled by one.
 * Partitions share a few locks, since a thousand would fill the lock table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "storage/lmgr.h"

#include "catalog/catalog_tables.h"
#include "remote/fan_out.h"
#include "storage/lock_attempt.h"
#include "storage/partition_lock.h"
#include "transaction/epoch.h"
#include "transaction/standing.h"

#define LOCKS_PER_ZONE 32

#define FIRST_PATIENCE_MS 50
#define MAX_PATIENCE_MS 400

typedef struct Pause
{
	int zone;
	int partition;
	bool (*go_on)(void *);
	void *arg;
} Pause;

/* Some of the locks that are held, which spares a lookup for each row. */
static int known_zone;
static uint32 known_locks;

static bool holds_any;

static void
lock_partition(int zone, int partition, LOCKMODE mode)
{
	LockDatabaseObject(catalog_relid(CATALOG_ZONE), zone, partition % LOCKS_PER_ZONE, mode);
}

bool
is_partition_lock(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_OBJECT &&
		   tag->locktag_field2 == catalog_relid(CATALOG_ZONE);
}

static void
lock_for_writes(int zone, int partition)
{
	uint32 bit = (uint32) 1 << (partition % LOCKS_PER_ZONE);

	if (likely(zone == known_zone && (known_locks & bit) != 0) || serving_link())
		return;
	if (!holds_any)
		standing_check();
	lock_partition(zone, partition, RowExclusiveLock);
	known_locks = (zone == known_zone ? known_locks : 0) | bit;
	known_zone = zone;
	holds_any = true;
}

const Partition *
partition_for_writes(int zone, int partition)
{
	lock_for_writes(zone, partition);
	return &zone_by_id(zone)->partitions[partition];
}

const Zone *
partitions_lock(int zone, const Bitmapset *partitions)
{
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
		lock_for_writes(zone, partition);
	return zone_by_id(zone);
}

static void
serve_pause(StringInfo body, StringInfo reply)
{
	int zone = pq_getmsgint(body, 4);
	int partition = pq_getmsgint(body, 4);

	if (pq_getmsgbyte(body))
		lock_partition(zone, partition, ExclusiveLock);
	else
		UnlockDatabaseObject(catalog_relid(CATALOG_ZONE), zone, partition % LOCKS_PER_ZONE,
							 ExclusiveLock);
}

static void
set_paused(int zone, int partition, bool paused)
{
	StringInfoData body;

	initStringInfo(&body);
	pq_sendint32(&body, zone);
	pq_sendint32(&body, partition);
	pq_sendbyte(&body, paused);
	fan_out(cluster_get()->nodes, REQUEST_PAUSE_PARTITION, EFFECT_LOCKS, &body, NULL);
	pfree(body.data);
}

static bool
pause_everywhere(void *arg)
{
	Pause *pause = arg;

	set_paused(pause->zone, pause->partition, true);
	return pause->go_on == NULL || pause->go_on(pause->arg);
}

bool
partition_pause(int zone, int partition, int attempt, bool (*go_on)(void *), void *arg)
{
	return lock_attempt(pause_everywhere, &(Pause){zone, partition, go_on, arg},
						Min(FIRST_PATIENCE_MS * (1 + Min(attempt, 100)), MAX_PATIENCE_MS));
}

void
partition_resume(int zone, int partition)
{
	set_paused(zone, partition, false);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		if (holds_any)
		{
			epoch_recheck();
			standing_await_company();
		}
		return;
	}
	known_locks = 0;
	holds_any = false;
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		known_locks = 0;
}

void
partition_lock_init(void)
{
	request_register(REQUEST_PAUSE_PARTITION, serve_pause);
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
