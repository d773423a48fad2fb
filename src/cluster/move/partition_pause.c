/*
 * partition_pause.c
 *	  Holds back a partition's writers on all nodes, so that its placement can change.
 *
 * A writer locks the partition only on its coordinator (leaf/partition_lock.c), which may be any
 * node, so the mover must lock it on all.  While the mover waits for one long writer, new writers
 * queue behind its request.  So it soon gives up and releases all, and its caller tries again
 * later.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "cluster/move/internal.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

#define FIRST_TIMEOUT_MS 50
#define MAX_TIMEOUT_MS 400

typedef struct Pause
{
	int zone;
	int partition;
	bool (*go_on)(void *);
	void *arg;
} Pause;

static void
serve_pause(StringInfo body, StringInfo reply)
{
	int zone = pq_getmsgint(body, 4);
	int partition = pq_getmsgint(body, 4);

	if (pq_getmsgbyte(body))
		partition_lock(zone, partition, ExclusiveLock);
	else
		partition_unlock(zone, partition, ExclusiveLock);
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
						Min(FIRST_TIMEOUT_MS * (1 + Min(attempt, 100)), MAX_TIMEOUT_MS));
}

void
partition_resume(int zone, int partition)
{
	set_paused(zone, partition, false);
}

void
partition_pause_init(void)
{
	request_register(REQUEST_PAUSE_PARTITION, serve_pause);
}
