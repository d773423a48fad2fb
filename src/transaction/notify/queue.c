/*
 * queue.c
 *	  Puts notifications into PostgreSQL's own queue.
 *
 * PostgreSQL fills its queue before a commit, and shows an entry to listeners once
 * the entry's transaction has committed on this server.  That is too early in a cluster,
 * so the queue is filled after the commit here, under the same transaction id.
 * Everything on the listeners' side is PostgreSQL's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/async.h"
#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"

#include "transaction/notify/internal.h"

/* The queue's size before PostgreSQL 17 made it a setting. */
#define FIXED_QUEUE_PAGES 1048576

/* An entry's header, the ends of its two strings, and the most that it is padded by. */
#define ENTRY_OVERHEAD (16 + 2 + 3)

void
queue_pass_on(List *notifications)
{
	ListCell *cell;

	foreach (cell, notifications)
	{
		const Notification *notification = lfirst(cell);

		Async_Notify(notification->channel, notification->payload);
	}
}

/* No entry crosses the end of a page.  The queue's last page is taken to have no room. */
static int64
pages_needed(List *notifications)
{
	int64 pages = 0;
	Size room = 0;
	ListCell *cell;

	foreach (cell, notifications)
	{
		const Notification *notification = lfirst(cell);
		Size size = ENTRY_OVERHEAD + strlen(notification->channel) + strlen(notification->payload);

		if (size > room)
		{
			pages++;
			room = BLCKSZ;
		}
		room -= size;
	}
	return pages;
}

void
queue_check_room(List *notifications)
{
	LOCAL_FCINFO(fcinfo, 0);
	const char *setting = GetConfigOption("max_notify_queue_pages", true, false);
	double capacity = setting != NULL ? strtod(setting, NULL) : FIXED_QUEUE_PAGES;
	double share = (double) pages_needed(notifications) / capacity;

	InitFunctionCallInfoData(*fcinfo, NULL, 0, InvalidOid, NULL, NULL);
	if (DatumGetFloat8(pg_notification_queue_usage(fcinfo)) + share >= 1)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many notifications in the NOTIFY queue"));
}

/*
 * PreCommit_Notify() takes the sender's pid from MyProcPid.  A wait on the latch fails while
 * that is changed, so the lock that orders the queue's writers is taken beforehand.  It is
 * released at once, as the caller may go on to wait for other nodes.  AtCommit_Notify() wakes
 * the listeners later.  Signals are blocked meanwhile: from 17 on, a handler that finds another
 * pid there takes its process for a forked child, and lets the signal kill it.
 *
 * This runs after ProcArrayEndTransaction(), so a listener that reads an entry finds its
 * transaction committed.  An abort or an exit would be a PANIC by now.  An error can be caught
 * instead, because it leaves nothing behind except locks.
 */
bool
queue_append(List *notifications, int pid)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 held_interrupts = InterruptHoldoffCount;
	uint32 held_cancels = QueryCancelHoldoffCount;
	int own_lock_timeout = LockTimeout;
	int own_pid = MyProcPid;
	bool exits_on_error = ExitOnAnyError;
	ErrorData *volatile error = NULL;
	volatile bool locked = false;
	sigset_t own_signals;

	Assert(InterruptHoldoffCount > 0 && TransactionIdIsValid(GetTopTransactionIdIfAny()));

	/* With interrupts held, the timeout could not end the wait but would cancel a later one. */
	LockTimeout = 0;
	ExitOnAnyError = false;
	sigprocmask(SIG_BLOCK, NULL, &own_signals);
	PG_TRY();
	{
		queue_pass_on(notifications);
		LockSharedObject(DatabaseRelationId, InvalidOid, 0, AccessExclusiveLock);
		locked = true;
		sigprocmask(SIG_BLOCK, &BlockSig, NULL);
		MyProcPid = pid;
		PreCommit_Notify();
	}
	PG_CATCH();
	{
		LWLockReleaseAll();
		InterruptHoldoffCount = held_interrupts;
		QueryCancelHoldoffCount = held_cancels;
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	MyProcPid = own_pid;
	sigprocmask(SIG_SETMASK, &own_signals, NULL);
	LockTimeout = own_lock_timeout;
	ExitOnAnyError = exits_on_error;

	/* PreCommit_Notify() has taken it a second time. */
	for (int i = 0; locked && i < 2; i++)
		UnlockSharedObject(DatabaseRelationId, InvalidOid, 0, AccessExclusiveLock);
	if (error != NULL)
		ereport(LOG, errcode(error->sqlerrcode),
				errmsg("could not deliver the notifications of a committed transaction"),
				errdetail_internal("%s", error->message));
	return error == NULL;
}
