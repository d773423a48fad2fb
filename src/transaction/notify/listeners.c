/*
 * listeners.c
 *	  Who listens on this server, and in which order transactions get to tell them.
 *
 * The order is agreed by Skeen's algorithm for total order multicast.  Before it commits, a
 * transaction takes a turn on every node, which is its place in that node's order of delivery.
 * Each node proposes a number higher than any that it knows, and the highest proposal becomes
 * the turn's number on all of them.  Until then the turn is waited for by the proposal, which
 * is too low at worst.  A transaction that has seen another's commit comes after it, since
 * every node had that one's number by then.
 *
 * If the backend that holds a turn exits, or its sender stays silent, nobody here knows whether
 * the transaction has committed.  The turn is then abandoned, which ends the sessions that
 * listen to its channels.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/shared_area.h"
#include "network/dial/dial.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/internal.h"

/* The holder may have to wait for a hung node twice: to connect, and for an answer. */
#define TURN_PATIENCE_MS (3 * (int64) node_timeout)

#define NAP_MS 100

typedef struct Listener
{
	int pid; /* zero if the backend is none */
	Oid database;
	int64 term;		 /* this node's when it began, or zero if the node had no peers */
	MissReason miss; /* why it has been told to exit */
	NodeSet doubted; /* see listener_doubt() */
	ChannelSet channels;
} Listener;

typedef struct Turn
{
	uint64 number; /* zero if the backend has none */
	Oid database;
	Sender sender; /* decides between equal numbers */
	bool own;	   /* the sender is this backend, and has yet to call sender_finish() */
	Moment since;
	ChannelSet channels;
} Turn;

typedef struct Order
{
	uint64 last_number;
	uint64 lost_turns; /* see turns_lost() */
	ConditionVariable turns_changed;
} Order;

static LWLock *lock;
static Order *order;

/* MaxBackends of each. */
static Listener *listeners;
static Turn *turns;

/* This backend has yet to call turn_end(), even if another has abandoned its turn. */
static bool has_turn;

/* Both need the lock, and keep to this database. */
#define foreach_listener(listener)                                                                 \
	for (Listener *listener = listeners; listener < listeners + MaxBackends; listener++)           \
		if (listener->pid != 0 && listener->database == MyDatabaseId)

#define foreach_turn(turn)                                                                         \
	for (Turn *turn = turns; turn < turns + MaxBackends; turn++)                                   \
		if (turn->number != 0 && turn->database == MyDatabaseId)

void
channel_set_add(ChannelSet *set, const char *channel)
{
	uint32 bit = hash_bytes((const unsigned char *) channel, (int) strlen(channel)) % CHANNEL_BITS;

	set->words[bit / 64] |= UINT64CONST(1) << (bit % 64);
}

static bool
channels_overlap(const ChannelSet *a, const ChannelSet *b)
{
	uint64 common = 0;

	for (int i = 0; i < lengthof(a->words); i++)
		common |= a->words[i] & b->words[i];
	return common != 0;
}

static void
withdraw(int code, Datum arg)
{
	listener_publish(NULL);
	turn_end(false);
	sender_finish();
}

static bool withdraws_at_exit;

static void
withdraw_at_exit(void)
{
	if (!withdraws_at_exit)
		on_shmem_exit(withdraw, 0);
	withdraws_at_exit = true;
}

/* Listeners */

static int64
own_term(void)
{
	if (!catalog_ready() || node_set_size(cluster_get()->roster) <= 1)
		return 0;
	return cluster_get()->members[cluster_get()->self].term;
}

void
listener_publish(const ChannelSet *channels)
{
	Listener *own = &listeners[my_proc_number()];
	bool begins = channels != NULL && own->pid == 0;
	int64 term = begins ? own_term() : 0;

	Assert(!begins || IsTransactionState());
	withdraw_at_exit();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (begins)
		*own = (Listener){.pid = MyProcPid, .database = MyDatabaseId, .term = term};
	if (channels == NULL)
		own->pid = 0;
	else
		own->channels = *channels;
	LWLockRelease(lock);
}

void
listener_doubt(NodeSet nodes)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	Assert(listeners[my_proc_number()].pid == MyProcPid);
	listeners[my_proc_number()].doubted |= nodes;
	LWLockRelease(lock);
}

bool
is_listener(int pid)
{
	bool found = false;

	LWLockAcquire(lock, LW_SHARED);
	foreach_listener (listener)
		found |= listener->pid == pid;
	LWLockRelease(lock);
	return found;
}

bool
listeners_exist(void)
{
	bool found = false;

	LWLockAcquire(lock, LW_SHARED);
	foreach_listener (listener)
		found = true;
	LWLockRelease(lock);
	return found;
}

/* An exiting listener needs the lock to withdraw, so its pid cannot have been reused. */
static void
end_listener(Listener *listener, MissReason miss)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE) && listener->pid != 0);
	if (listener->miss != MISS_NONE)
		return;
	listener->miss = miss;
	kill(listener->pid, SIGTERM);
}

void
listeners_end(MissReason miss)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	foreach_listener (listener)
		end_listener(listener, miss);
	LWLockRelease(lock);
}

/* PostgreSQL blames an administrator for every SIGTERM. */
void
listeners_explain_ending(ErrorData *error)
{
	static const char *const reasons[] = {
		[MISS_UNFINISHED] = "A transaction that notifies was lost or held up while it was "
							"committing.",
		[MISS_UNREACHED] = "Another node could not reach this one when a transaction notified.",
		[MISS_UNGREETED] = "Another node could not be reached, or was slow to commit, when this "
						   "session began to listen.",
		[MISS_FENCE] = "A node has been fenced or given up, and may have sent notifications that "
					   "did not arrive.",
		[MISS_CUT_OFF] = "This node is fenced or removed, or reaches too few other nodes.",
	};

	if (withdraws_at_exit && error->elevel == FATAL && error->sqlerrcode == ERRCODE_ADMIN_SHUTDOWN)
	{
		const Listener *own = &listeners[my_proc_number()];

		if (own->pid == MyProcPid && own->miss != MISS_NONE)
		{
			error->sqlerrcode = ERRCODE_CONNECTION_FAILURE;
			error->message =
				pstrdup("terminating connection because it may have missed a notification");
			error->detail = pstrdup(reasons[own->miss]);
			error->hint = pstrdup("Connect again, run LISTEN, and then read what has changed.");
		}
	}
}

/* Turns */

uint64
turn_take(const ChannelSet *channels, Sender sender, bool own)
{
	uint64 number;

	withdraw_at_exit();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	Assert(turns[my_proc_number()].number == 0);
	number = ++order->last_number;
	turns[my_proc_number()] = (Turn){number, MyDatabaseId, sender, own, steady_clock(), *channels};
	has_turn = true;
	LWLockRelease(lock);
	return number;
}

void
turn_raise(uint64 number)
{
	Turn *own = &turns[my_proc_number()];

	LWLockAcquire(lock, LW_EXCLUSIVE);
	Assert(number >= own->number);
	if (own->number != 0)
		own->number = number;
	order->last_number = Max(order->last_number, number);
	LWLockRelease(lock);
	ConditionVariableBroadcast(&order->turns_changed);
}

/* A holder that goes on after this still delivers, to those who have begun to listen since. */
static void
abandon_turn(Turn *turn)
{
	foreach_listener (listener)
		if (channels_overlap(&listener->channels, &turn->channels))
			end_listener(listener, MISS_UNFINISHED);
	turn->number = 0;
}

void
turn_end(bool settled)
{
	Turn *own = &turns[my_proc_number()];

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (has_turn && !settled)
	{
		abandon_turn(own);
		order->lost_turns++;
	}
	own->number = 0;
	has_turn = false;
	LWLockRelease(lock);
	ConditionVariableBroadcast(&order->turns_changed);
}

uint64
turns_lost(void)
{
	uint64 count;

	LWLockAcquire(lock, LW_SHARED);
	count = order->lost_turns;
	LWLockRelease(lock);
	return count;
}

static bool
precedes(const Turn *a, const Turn *b)
{
	if (a->number != b->number)
		return a->number < b->number;
	if (a->sender.node != b->sender.node)
		return a->sender.node < b->sender.node;
	return a->sender.pid < b->sender.pid;
}

/*
 * A channel keeps its order even without a listener.  One that began between two deliveries
 * would otherwise hear the older notification, and never the newer.
 */
static bool
is_heard_before(const Turn *turn, const Turn *own)
{
	if (!precedes(turn, own))
		return false;
	if (channels_overlap(&turn->channels, &own->channels))
		return true;
	foreach_listener (listener)
		if (listener->miss == MISS_NONE && channels_overlap(&listener->channels, &own->channels) &&
			channels_overlap(&listener->channels, &turn->channels))
			return true;
	return false;
}

bool
turn_await(void)
{
	const Turn *own = &turns[my_proc_number()];
	bool waits;

	for (;;)
	{
		waits = false;
		LWLockAcquire(lock, LW_EXCLUSIVE);
		foreach_turn (turn)
		{
			if (!is_heard_before(turn, own))
				continue;
			if (has_lasted(turn->since, TURN_PATIENCE_MS))
				abandon_turn(turn);
			else
				waits = true;
		}
		LWLockRelease(lock);
		if (!waits || ProcDiePending)
			break;
		(void) ConditionVariableTimedSleep(&order->turns_changed, NAP_MS, PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
	return !waits;
}

void
sender_finish(void)
{
	Assert(!has_turn);
	LWLockAcquire(lock, LW_EXCLUSIVE);
	turns[my_proc_number()].own = false;
	LWLockRelease(lock);
	ConditionVariableBroadcast(&order->turns_changed);
}

bool
senders_await(void)
{
	Moment start = steady_clock();
	bool finished;

	for (;;)
	{
		bool waits = false;

		finished = true;
		LWLockAcquire(lock, LW_SHARED);
		for (const Turn *turn = turns; turn < turns + MaxBackends; turn++)
		{
			if (!turn->own || turn->database != MyDatabaseId || turn->since > start)
				continue;
			finished = false;
			waits |= !has_lasted(turn->since, TURN_PATIENCE_MS);
		}
		LWLockRelease(lock);
		if (!waits)
			break;
		(void) ConditionVariableTimedSleep(&order->turns_changed, NAP_MS, PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
	return finished;
}

/* Failures */

/*
 * A short lapse of the lease does no harm by itself, as a fence or a gap would be heard of.
 * Nor does the wait of a new member for its first.
 */
static bool
is_cut_off(const Standing *standing)
{
	Verdict verdict = standing_verdict();

	return verdict == VERDICT_FENCED || verdict == VERDICT_GONE_BACK ||
		   verdict == VERDICT_IMPOSTOR ||
		   (verdict == VERDICT_NO_LEASE &&
			has_lasted(Max(standing->lease_end, standing->term_known), LEASE_MS));
}

void
listeners_watch(void)
{
	Standing standing = standing_get();
	int64 term = own_term();

	if (is_cut_off(&standing))
		listeners_end(MISS_CUT_OFF);

	LWLockAcquire(lock, LW_EXCLUSIVE);

	/*
	 * Senders count no gap for a fenced node.  The other nodes can fence this one and take it
	 * back between two calls of this function, and then only its new term shows it.
	 */
	foreach_listener (listener)
	{
		if (listener->term == 0)
			listener->term = term;
		if (listener->term < term)
			end_listener(listener, MISS_FENCE);
		if ((listener->doubted & standing.peers.heard) != 0)
			end_listener(listener, MISS_UNGREETED);
	}

	/* A node that hangs closes no connection. */
	foreach_turn (turn)
		if (node_set_has(standing.peers.silent & ~standing.peers.heard, turn->sender.node))
			abandon_turn(turn);
	LWLockRelease(lock);
}

static Size
area_size(void)
{
	return MAXALIGN(sizeof(Order)) + MaxBackends * (sizeof(Listener) + sizeof(Turn));
}

static void
attach_area(const char *name, LWLock *area_lock)
{
	bool found;
	char *area = ShmemInitStruct(name, area_size(), &found);

	lock = area_lock;
	order = (Order *) area;
	listeners = (Listener *) (area + MAXALIGN(sizeof(Order)));
	turns = (Turn *) (listeners + MaxBackends);
	if (found)
		return;
	memset(area, 0, area_size());
	ConditionVariableInit(&order->turns_changed);
}

void
listeners_init(void)
{
	static const SharedArea area = {"colocate listeners", area_size, attach_area};

	shared_area_register(&area);
}
