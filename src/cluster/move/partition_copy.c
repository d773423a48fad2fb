/*
 * partition_copy.c
 *	  The mover's part in making a replica of a partition that is being written.
 *
 * The mover passes batches from the primary (leaf_copy_out.c) to the receiver (leaf_copy_in.c).
 * Rounds follow each other until the next would be short, and that one runs while the writers are
 * held back.  It is all one transaction, so a failure leaves nothing behind.  The head of moves.c
 * says why no write is lost.
 */
#include "postgres.h"

#include "funcapi.h"
#include "libpq/pqformat.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "base/util/fault.h"
#include "cluster/move/internal.h"
#include "ddl/schema/schema.h"
#include "network/link/link.h"
#include "storage/write/write.h"

/* The last round is meant to take no longer, though this many blocks are always allowed. */
#define LAST_ROUND_MS 200
#define LAST_ROUND_BLOCKS 128

/*
 * Long values and costly indexes can make few blocks slow.  The writers then go on after this long.
 */
#define LAST_ROUND_LIMIT_MS 350

/* The last round has small batches, since it can be called off only between two. */
#define BATCH_SIZE (256 * 1024)
#define LAST_BATCH_SIZE (16 * 1024)

/* Between two attempts to hold the writers back, they get this long to catch up. */
#define BACKOFF_STEP_MS 50
#define MAX_BACKOFF_MS 1000

typedef struct Copy
{
	int zone;
	int partition;
	int source;
	int receiver;
	int rate;
	int64 allowed_blocks; /* in the last round */
	bool paused;		  /* the writers are held back */
} Copy;

static StringInfo
action_body(int action)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, action);
	return body;
}

static Request *
ask_source(const Copy *copy, StringInfo body)
{
	return request_send(copy->source, REQUEST_COPY_OUT, EFFECT_LOCKS, body);
}

static Request *
ask_receiver(const Copy *copy, StringInfo body)
{
	return request_send(copy->receiver, REQUEST_COPY_IN, EFFECT_WRITES, body);
}

static Request *
ask_for_batch(const Copy *copy)
{
	StringInfo body = action_body(COPY_OUT_NEXT);

	pq_sendint32(body, copy->paused ? LAST_BATCH_SIZE : BATCH_SIZE);
	return ask_source(copy, body);
}

/* The round goes on, but is no longer the last, since its snapshot will not see what they write. */
static void
resume_writers(Copy *copy)
{
	(void) request_wait(ask_source(copy, action_body(COPY_OUT_THAW)));
	partition_resume(copy->zone, copy->partition);
	copy->paused = false;
}

static void
begin(const Copy *copy)
{
	StringInfo in = action_body(COPY_IN_BEGIN);
	StringInfo out = action_body(COPY_OUT_BEGIN);
	StringInfo digests;

	pq_sendint32(in, copy->zone);
	pq_sendint32(in, copy->partition);
	digests = request_wait(ask_receiver(copy, in));

	pq_sendint32(out, copy->zone);
	pq_sendint32(out, copy->partition);
	pq_sendint32(out, copy->receiver);
	pq_sendbytes(out, digests->data, digests->len);
	(void) request_wait(ask_source(copy, out));
}

/* Returns how long it has slept. */
static int64
keep_to_rate(const Copy *copy, int64 start, int64 bytes)
{
	int64 due = start + bytes * 1000 / 1024 / copy->rate;
	int64 before = steady_clock();

	for (int64 now = before; now < due; now = steady_clock())
		pause_for(due - now);
	return steady_clock() - before;
}

/* The source reads one batch while the receiver writes the one before. */
static void
run_round(Copy *copy)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate copy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 start = steady_clock();
	Request *reading = ask_for_batch(copy);
	Request *writing = NULL;
	int64 bulk_bytes = 0;
	int64 slept = 0;
	CopyTrailer trailer;

	do
	{
		StringInfo batch = request_wait(reading);

		memcpy(&trailer, batch->data + batch->len - sizeof(trailer), sizeof(trailer));
		if (!trailer.round_is_over)
			reading = ask_for_batch(copy);
		if (writing != NULL)
			(void) request_wait(writing);
		if (copy->paused && steady_clock() - start > LAST_ROUND_LIMIT_MS)
			resume_writers(copy);
		writing = ask_receiver(copy, batch);
		requests_flush();

		/*
		 * Only whole tables count against the rate, or busy writers could outrun the copy for ever.
		 */
		bulk_bytes += trailer.bulk ? batch->len : 0;
		if (copy->rate > 0 && !copy->paused)
			slept += keep_to_rate(copy, start, bulk_bytes);
		MemoryContextReset(scratch);
	} while (!trailer.round_is_over);
	(void) request_wait(writing);

	copy->allowed_blocks = Max(LAST_ROUND_BLOCKS, trailer.blocks * LAST_ROUND_MS /
													  Max(steady_clock() - start - slept, 10));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Runs under the partition lock.  If it says no, partition_pause() releases the leaves' locks too.
 */
static bool
last_round_is_short(void *arg)
{
	const Copy *copy = arg;

	return pq_getmsgint64(request_wait(ask_source(copy, action_body(COPY_OUT_FREEZE)))) <=
		   copy->allowed_blocks;
}

/* Returns whether the writers have been held back to its end. */
static bool
try_last_round(Copy *copy, int attempt)
{
	copy->paused = partition_pause(copy->zone, copy->partition, attempt, last_round_is_short, copy);
	if (copy->paused)
		run_round(copy);
	return copy->paused;
}

/*
 * Breaks a deadlock that no detector sees.  The mover has the DDL lock and wants the partition
 * lock.  A transaction that has written to the partition and then runs DDL has the one and waits
 * for the other.  The mover never waits as long as deadlock_timeout at a time, so it would try for
 * ever.
 */
static void
give_way_to_ddl(const Zone *zone, int partition, int64 waited)
{
	if (waited > 5 * (int64) DeadlockTimeout && ddl_lock_is_awaited())
		ereport(ERROR, errcode(ERRCODE_T_R_DEADLOCK_DETECTED),
				errmsg("the move of partition %d of zone \"%s\" has given way to DDL", partition,
					   zone->name),
				errdetail("It was waiting for a long transaction that writes to the partition."),
				errhint("Try again."));
}

void
partition_copy(const Zone *zone, int partition, int receiver, int rate)
{
	Copy copy = {zone->id, partition, zone->partitions[partition].primary, receiver, rate};
	int64 first_attempt;

	Assert(!node_set_has(zone->partitions[partition].written, receiver));
	begin(&copy);
	run_round(&copy);
	fault_point("after-first-round");

	/* The first round may have taken long, so catch up once before any writer has to wait. */
	run_round(&copy);

	first_attempt = steady_clock();
	for (int attempt = 0; !try_last_round(&copy, attempt); attempt++)
	{
		give_way_to_ddl(zone, partition, steady_clock() - first_attempt);
		pause_for(Min((int64) attempt * BACKOFF_STEP_MS, MAX_BACKOFF_MS));
		run_round(&copy);
	}
	Assert(copy.paused);
	fault_point("after-last-round");

	(void) request_wait(ask_source(&copy, action_body(COPY_OUT_END)));
	(void) request_wait(ask_receiver(&copy, action_body(COPY_IN_END)));
	requests_catch_up();
}

static void
serve_progress(StringInfo body, StringInfo reply)
{
	CopyProgress progress;

	if (copy_progress(&progress))
		pq_sendbytes(reply, (char *) &progress, sizeof(progress));
}

PG_FUNCTION_INFO_V1(colocate_copies_under_way);

Datum
colocate_copies_under_way(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	StringInfo replies = makeStringInfo();

	InitMaterializedSRF(fcinfo, 0);
	(void) fan_out_gather(cluster_get()->nodes, REQUEST_COPY_PROGRESS, replies);
	for (size_t i = 0; i < replies->len / sizeof(CopyProgress); i++)
	{
		const CopyProgress *progress = (CopyProgress *) replies->data + i;
		Datum values[] = {Int32GetDatum(progress->zone),		Int32GetDatum(progress->partition),
						  Int32GetDatum(progress->receiver),	Int64GetDatum(progress->rows),
						  Int64GetDatum(progress->blocks_read), Int64GetDatum(progress->blocks)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

void
partition_copy_init(void)
{
	request_register_special(REQUEST_COPY_PROGRESS, serve_progress,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
}
