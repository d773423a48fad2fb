/*
 * link_queue.c
 *	  Which nodes are short of connection slots, and whose turn it is to ask for one.
 *
 * A login has a slot even while it is being refused, so hundreds of sessions that all kept trying
 * would crowd out the reserves, and be served in no order.  Therefore those that want a link to a
 * crowded node queue up on their own server, and only the first few dial.
 *
 * Only waiting depends on any of this.  It is the dialed node that decides (slots.c).
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "base/util/shared_area.h"
#include "network/link/internal.h"

/* The nodes of different databases may share an entry, and then count as crowded together. */
#define NEWS_ENTRIES (64 * MAX_NODES)

/* Gossip renews the news well within that time. */
#define TIGHT_MEMORY_MS 2000

/* In each queue. */
#define DIALERS 2

#define TURN_CHECK_MS 500

/* A queue that moves is worth waiting in, for up to this many times colocate.slot_timeout. */
#define MAX_TIMEOUTS 10

typedef struct News
{
	pg_atomic_uint64 tight_until;
	pg_atomic_uint64 full_until;
	pg_atomic_uint64 served; /* when a waiter last got a slot */
} News;

typedef struct Waiter
{
	dlist_node in_order;
	Latch *latch;
	Oid database;
	int node;
	SlotClass class;
	SlotNeed need;
	Moment since;
} Waiter;

typedef struct Queues
{
	News news[NEWS_ENTRIES];
	dlist_head waiters;					  /* of all queues, oldest first */
	Waiter places[FLEXIBLE_ARRAY_MEMBER]; /* one for each backend */
} Queues;

static Queues *queues;
static LWLock *queues_lock;

static Waiter *own_place;

static News *
news_of(int node)
{
	return &queues->news[(murmurhash32(MyDatabaseId) + node) % NEWS_ENTRIES];
}

void
crowding_note(int node, Crowding crowding)
{
	if (crowding >= CROWDING_TIGHT)
		pg_atomic_write_u64(&news_of(node)->tight_until, after_milliseconds(TIGHT_MEMORY_MS));
	if (crowding == CROWDING_FULL)
		pg_atomic_write_u64(&news_of(node)->full_until, after_milliseconds(FULL_MEMORY_MS));
}

Crowding
crowding_of(int node)
{
	Moment now = steady_clock();

	if (now < (Moment) pg_atomic_read_u64(&news_of(node)->full_until))
		return CROWDING_FULL;
	if (now < (Moment) pg_atomic_read_u64(&news_of(node)->tight_until))
		return CROWDING_TIGHT;
	return CROWDING_NONE;
}

static bool
want_same_slots(const Waiter *a, const Waiter *b)
{
	return a->database == b->database && a->node == b->node && a->class == b->class;
}

/*
 * Each need has its own queue, as it has its own spare slot.  But transactions that are under way
 * go before new ones, since they free more slots than they ask for.
 */
static bool
has_turn(const Waiter *waiter)
{
	bool earlier = true;
	int ahead = 0;
	dlist_iter iter;

	dlist_foreach (iter, &queues->waiters)
	{
		const Waiter *other = dlist_container(Waiter, in_order, iter.cur);

		if (other == waiter)
			earlier = false;
		else if (want_same_slots(waiter, other) &&
				 (other->need == waiter->need ? earlier : waiter->need == NEED_FIRST) &&
				 ++ahead == DIALERS)
			return false;
	}
	return true;
}

void
slot_queue_join(int node, SlotNeed need)
{
	Assert(own_place == NULL && MyProc - ProcGlobal->allProcs < MaxBackends);
	LWLockAcquire(queues_lock, LW_EXCLUSIVE);
	own_place = &queues->places[MyProc - ProcGlobal->allProcs];
	*own_place = (Waiter){.latch = &MyProc->procLatch,
						  .database = MyDatabaseId,
						  .node = node,
						  .class = own_slot_class,
						  .need = need,
						  .since = steady_clock()};
	dlist_push_tail(&queues->waiters, &own_place->in_order);
	LWLockRelease(queues_lock);
}

Moment
slot_queue_deadline(void)
{
	Moment served = (Moment) pg_atomic_read_u64(&news_of(own_place->node)->served);

	return Min(Max(own_place->since, served) + slot_timeout,
			   own_place->since + MAX_TIMEOUTS * (int64) slot_timeout);
}

/* A node that hangs soon counts as crowded no more, so its timeouts are not taken in turn. */
void
slot_queue_await_turn(void)
{
	while (steady_clock() < slot_queue_deadline() && crowding_of(own_place->node) != CROWDING_NONE)
	{
		bool may_dial;

		LWLockAcquire(queues_lock, LW_SHARED);
		may_dial = has_turn(own_place);
		LWLockRelease(queues_lock);
		if (may_dial)
			return;
		pause_for(Min(milliseconds_until(slot_queue_deadline()), TURN_CHECK_MS));
	}
}

void
slot_queue_leave(int code, Datum got_slot)
{
	dlist_iter iter;

	if (own_place == NULL)
		return;
	if (DatumGetBool(got_slot))
		pg_atomic_write_u64(&news_of(own_place->node)->served, steady_clock());
	LWLockAcquire(queues_lock, LW_EXCLUSIVE);
	dlist_delete(&own_place->in_order);
	dlist_foreach (iter, &queues->waiters)
	{
		Waiter *waiter = dlist_container(Waiter, in_order, iter.cur);

		if (want_same_slots(own_place, waiter) && has_turn(waiter))
			SetLatch(waiter->latch);
	}
	own_place = NULL;
	LWLockRelease(queues_lock);
}

static Size
queues_size(void)
{
	return offsetof(Queues, places) + MaxBackends * sizeof(Waiter);
}

static void
attach_queues(const char *name, LWLock *lock)
{
	bool found;

	queues = ShmemInitStruct(name, queues_size(), &found);
	queues_lock = lock;
	if (found)
		return;
	dlist_init(&queues->waiters);
	for (int i = 0; i < NEWS_ENTRIES; i++)
	{
		pg_atomic_init_u64(&queues->news[i].tight_until, 0);
		pg_atomic_init_u64(&queues->news[i].full_until, 0);
		pg_atomic_init_u64(&queues->news[i].served, 0);
	}
}

void
link_queue_init(void)
{
	static const SharedArea area = {"colocate slot queues", queues_size, attach_queues};

	shared_area_register(&area);
}
