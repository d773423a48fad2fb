/*
 * slots.c
 *	  Keeps connection slots for the links that the cluster cannot do without.
 *
 * The links of background work have a reserve, and so have those of superusers' and of
 * other sessions.  A login is refused if it would leave fewer slots free than the
 * classes above it have not yet taken of theirs.  The slots that PostgreSQL keeps
 * for superusers come on top of that.
 *
 * If transactions that have a slot on one node all waited for one on another, none would end.  So
 * there are also two *spares*, for links that find nothing else: one for a transaction's further
 * link, and one for reading a shuffle's file.  Whoever gets one gives it back as soon as it can.
 *
 * Every reply on a link tells how crowded its server is, so that the other nodes' sessions give up
 * their idle links (link_idle.c) and take turns in opening new ones (link_queue.c).
 *
 * A login is judged before it has a database, so the workers put what it needs to
 * know into shared memory.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "libpq/auth.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "postmaster/postmaster.h"
#include "replication/walsender.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/guc.h"

#include "base/catalog/catalog.h"
#include "base/util/clock.h"
#include "base/util/compat.h"
#include "base/util/shared_area.h"
#include "network/dial/internal.h"

/* One for gossip, two for the worker, and one for its services. */
#define BACKGROUND_LINKS_PER_PEER 4

/*
 * After a restart, clients may take every slot before a worker has read a catalog.
 * So the number of peers is also kept in a file, which counts for a while.
 */
#define PEERS_FILE "colocate.peers"
#define PEERS_FILE_COUNTS_MS 60000

/* Idle links have this long to make room, before busy ones are asked to. */
#define FIRST_EVICTION_MS 250
#define NEXT_EVICTION_MS 10

#define MAX_CLIENT_WAIT_MS 5000
#define CLIENT_CHECK_MS 10

typedef struct Membership
{
	Oid database; /* InvalidOid if the entry is free */
	int peers;
	char link_role[NAMEDATALEN];
} Membership;

typedef struct Slots
{
	pg_atomic_uint32 taken[SLOT_BACKGROUND + 1]; /* by links, without the spares */
	pg_atomic_uint32 spare_taken[NEED_BRIEF + 1];
	pg_atomic_uint32 waiting[SLOT_SUPERUSER + 1]; /* clients, in their logins */

	/* These are hints, so a race among their writers does no harm. */
	pg_atomic_uint32 tight;
	pg_atomic_uint64 full_until;
	pg_atomic_uint64 next_eviction; /* NEVER if a link has got a slot since the last refusal */

	int peers_in_file;
	Moment first_login; /* since recovery ended */
	Membership memberships[FLEXIBLE_ARRAY_MEMBER];
} Slots;

/* Each belongs to a worker. */
#define foreach_membership(entry)                                                                  \
	for (Membership *entry = slots->memberships;                                                   \
		 entry < slots->memberships + max_worker_processes; entry++)

SlotClass own_slot_class = SLOT_ORDINARY;
int slot_timeout = 10000;

static Slots *slots;
static LWLock *slots_lock;

static int configured_superuser_slots;
static bool overridden;

static int peers_at_login;
static bool own_slot_wanted;

const char *
slot_login_name(SlotClass class, SlotNeed need)
{
	static const char *const classes[] = {
		[SLOT_ORDINARY] = "",
		[SLOT_SUPERUSER] = " for a superuser",
		[SLOT_BACKGROUND] = " for background work",
	};
	static const char *const needs[] = {
		[NEED_FIRST] = "",
		[NEED_FURTHER] = ", under way",
		[NEED_BRIEF] = ", briefly",
	};

	return psprintf("colocate%s%s", classes[class], needs[need]);
}

static int
count_peers(void)
{
	int peers = 0;

	Assert(LWLockHeldByMe(slots_lock));
	foreach_membership(entry) peers += entry->peers;
	return peers;
}

static Membership *
find_membership(Oid database)
{
	Assert(LWLockHeldByMe(slots_lock));
	foreach_membership(entry) if (entry->database == database) return entry;
	return NULL;
}

static int
read_peers_file(void)
{
	FILE *file = AllocateFile(PEERS_FILE, "r");
	char text[16] = "";

	if (file == NULL)
		return 0;
	if (fgets(text, sizeof(text), file) == NULL)
		text[0] = '\0';
	FreeFile(file);
	return (int) Max(0, Min(strtol(text, NULL, 10), MaxConnections));
}

/* Losing the file costs little, so it is not flushed. */
static void
write_peers_file(int peers)
{
	FILE *file = AllocateFile(PEERS_FILE, "w");

	if (file != NULL)
		fprintf(file, "%d\n", peers);
	if (file == NULL || FreeFile(file) != 0)
		ereport(LOG, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", PEERS_FILE));
}

static void
set_membership(Oid database, const Membership *wanted)
{
	Membership *entry;
	int before;
	int after;

	LWLockAcquire(slots_lock, LW_EXCLUSIVE);
	before = count_peers();
	if ((entry = find_membership(database)) != NULL ||
		(entry = find_membership(InvalidOid)) != NULL)
		*entry = *wanted;
	after = count_peers();
	if (after < before)
		slots->peers_in_file = 0;
	LWLockRelease(slots_lock);
	if (after != before)
		write_peers_file(after);
}

void
slots_follow_cluster(void)
{
	const Cluster *cluster = cluster_get();
	Membership membership = {MyDatabaseId};

	if (cluster->link_role != NULL && !cluster->removed)
	{
		membership.peers = node_set_size(cluster->roster & ~NODE_SET(cluster->self));
		strlcpy(membership.link_role, cluster->link_role, sizeof(membership.link_role));
	}
	set_membership(MyDatabaseId, &membership);
}

void
slots_release(Oid database)
{
	set_membership(database, &(Membership){InvalidOid});
}

/* Also tells whether the user is the link role of a cluster. */
static int
look_at_clusters(const char *user, bool *is_link)
{
	bool in_recovery = RecoveryInProgress();
	int peers;

	LWLockAcquire(slots_lock, LW_EXCLUSIVE);
	peers = count_peers();
	if (!in_recovery && slots->first_login == 0)
		slots->first_login = steady_clock();
	if (!in_recovery && !has_lasted(slots->first_login, PEERS_FILE_COUNTS_MS))
		peers = Max(peers, slots->peers_in_file);
	*is_link = false;
	foreach_membership(entry) *is_link |= strcmp(entry->link_role, user) == 0;
	LWLockRelease(slots_lock);
	return peers;
}

static void
read_login_name(const Port *port, SlotClass *class, SlotNeed *need)
{
	for (SlotClass c = SLOT_ORDINARY; c <= SLOT_BACKGROUND; c++)
		for (SlotNeed n = NEED_FIRST; n <= NEED_BRIEF; n++)
			if (port->application_name != NULL &&
				strcmp(port->application_name, slot_login_name(c, n)) == 0)
			{
				*class = c;
				*need = n;
				return;
			}
}

/*
 * Background work has one more for checking an address.  Ordinary links have a reserve against
 * clients, who would otherwise take the slots of idle links for good, until no session could work.
 */
static int
unused_reserve(SlotClass class, int peers)
{
	const int reserves[] = {
		[SLOT_ORDINARY] = Min(2 * peers, MaxConnections / 10),
		[SLOT_SUPERUSER] = Min(peers, MaxConnections / 6),
		[SLOT_BACKGROUND] = Min(BACKGROUND_LINKS_PER_PEER * peers + 1, MaxConnections / 3),
	};
	int taken = (int) pg_atomic_read_u32(&slots->taken[class]);

	return peers > 0 ? Max(0, reserves[class] - taken) : 0;
}

/* What a link of this class must leave for other links. */
static int
kept_from(SlotClass class, int peers)
{
	int count = 0;

	if (peers == 0 || class == SLOT_BACKGROUND)
		return 0;
	for (SlotClass above = class + 1; above <= SLOT_BACKGROUND; above++)
		count += unused_reserve(above, peers);
	for (SlotNeed need = NEED_FURTHER; need <= NEED_BRIEF; need++)
		count += pg_atomic_read_u32(&slots->spare_taken[need]) == 0;
	return count;
}

static bool
leaves_free(int count)
{
	return count <= 0 || have_free_slots(count);
}

/* Crowding */

static void
measure_crowding(int peers)
{
	int plenty = kept_from(SLOT_ORDINARY, peers) + superuser_slots + privileged_role_slots +
				 MaxConnections / 5;

	pg_atomic_write_u32(&slots->tight, !leaves_free(plenty));
}

static bool
is_full(void)
{
	return steady_clock() < (Moment) pg_atomic_read_u64(&slots->full_until);
}

static void
note_no_slot(void)
{
	if (!is_full() || pg_atomic_read_u64(&slots->next_eviction) == NEVER)
		pg_atomic_write_u64(&slots->next_eviction, after_milliseconds(FIRST_EVICTION_MS));
	pg_atomic_write_u64(&slots->full_until, after_milliseconds(FULL_MEMORY_MS));
}

Crowding
slots_crowding(void)
{
	/* Gossip comes often enough to notice that slots have been freed. */
	if (own_slot_class == SLOT_BACKGROUND)
		measure_crowding(peers_at_login);
	if (is_full())
		return CROWDING_FULL;
	return pg_atomic_read_u32(&slots->tight) ? CROWDING_TIGHT : CROWDING_NONE;
}

/*
 * Sessions that are never idle would keep the others out for good.  So while logins find no slot,
 * and none gets one, one link after another is asked to make room.
 */
bool
slot_is_wanted(void)
{
	uint64 due = pg_atomic_read_u64(&slots->next_eviction);

	if (!own_slot_wanted && own_slot_class != SLOT_BACKGROUND && due != NEVER && is_full() &&
		(Moment) due <= steady_clock())
		own_slot_wanted = pg_atomic_compare_exchange_u64(&slots->next_eviction, &due,
														 after_milliseconds(NEXT_EVICTION_MS));
	return own_slot_wanted;
}

/* Logins */

void
slots_end_login(void)
{
	if (overridden)
		superuser_slots = configured_superuser_slots;
	overridden = false;
}

/*
 * InitPostgres() checks for free slots after the authentication hook has returned, and goes by this
 * setting.  slots_end_login() puts it back when InitPostgres() ends its transaction, before any
 * statement can see it.
 */
static void
override_superuser_slots(int count)
{
	configured_superuser_slots = superuser_slots;
	overridden = true;
	superuser_slots = count;
}

static void
leave_slot(int code, Datum counter)
{
	pg_atomic_fetch_sub_u32((pg_atomic_uint32 *) DatumGetPointer(counter), 1);
}

static bool
take_spare(SlotNeed need, int peers)
{
	uint32 vacant = 0;

	if (need == NEED_FIRST || !leaves_free(unused_reserve(SLOT_BACKGROUND, peers)) ||
		!pg_atomic_compare_exchange_u32(&slots->spare_taken[need], &vacant, 1))
		return false;
	on_shmem_exit(leave_slot, PointerGetDatum(&slots->spare_taken[need]));
	own_slot_wanted = true;
	return true;
}

/*
 * Other clients wait in the superusers' reserves, and clients that kept trying would fill those for
 * good.  But they leave if their slots are needed, so for a superuser these count as free.
 */
static bool
has_room(int kept)
{
	if (own_slot_class == SLOT_SUPERUSER)
		kept -= (int) pg_atomic_read_u32(&slots->waiting[SLOT_ORDINARY]);
	return leaves_free(kept);
}

/* A link is refused at once, and waits on its own node, where that takes no slot. */
static bool
admit_link(SlotNeed need, int peers)
{
	int kept = kept_from(own_slot_class, peers);

	if (own_slot_class == SLOT_ORDINARY)
		kept += superuser_slots + privileged_role_slots;
	if (!has_room(kept))
	{
		note_no_slot();
		return take_spare(need, peers);
	}
	on_shmem_exit(leave_slot, PointerGetDatum(&slots->taken[own_slot_class]));
	pg_atomic_fetch_add_u32(&slots->taken[own_slot_class], 1);
	if (own_slot_class != SLOT_BACKGROUND)
		pg_atomic_write_u64(&slots->next_eviction, NEVER);
	return true;
}

static bool
has_room_for_client(int for_roles, int peers)
{
	return has_room(kept_from(SLOT_ORDINARY, peers) + unused_reserve(SLOT_ORDINARY, peers) +
					for_roles);
}

/*
 * A client would not try again, so it waits here while there are links that may make room.  It has
 * a slot meanwhile, and must leave those of background work, and one for whoever goes before it.
 */
static bool
await_room(int for_roles, int peers)
{
	Moment deadline = after_milliseconds(Min(slot_timeout, MAX_CLIENT_WAIT_MS));

	do
	{
		note_no_slot();
		if (steady_clock() >= deadline ||
			!leaves_free(unused_reserve(SLOT_BACKGROUND, peers) + 1) ||
			(pg_atomic_read_u32(&slots->taken[SLOT_ORDINARY]) == 0 &&
			 pg_atomic_read_u32(&slots->taken[SLOT_SUPERUSER]) == 0))
			return false;
		pause_for(CLIENT_CHECK_MS);
	} while (!has_room_for_client(for_roles, peers));
	return true;
}

static bool
admit_client(Oid role, int peers)
{
	pg_atomic_uint32 *waiting = &slots->waiting[own_slot_class];
	int for_roles = 0;
	bool admitted;

	if (own_slot_class != SLOT_SUPERUSER)
		for_roles = superuser_slots + (has_privileged_slots(role) ? 0 : privileged_role_slots);
	if (has_room_for_client(for_roles, peers))
		return true;

	/* Any error ends a login's process. */
	before_shmem_exit(leave_slot, PointerGetDatum(waiting));
	pg_atomic_fetch_add_u32(waiting, 1);
	admitted = await_room(for_roles, peers);
	cancel_before_shmem_exit(leave_slot, PointerGetDatum(waiting));
	pg_atomic_fetch_sub_u32(waiting, 1);
	return admitted;
}

void
slots_adopt_class(void)
{
	SlotNeed need;

	read_login_name(MyProcPort, &own_slot_class, &need);
}

void
slots_judge_login(Port *port, int status)
{
	SlotNeed need = NEED_FIRST;
	bool is_link;
	Oid role;

	/* WAL senders have slots of their own. */
	if (status != STATUS_OK || am_walsender)
		return;
	peers_at_login = look_at_clusters(port->user_name, &is_link);
	role = get_role_oid(port->user_name, true);
	if (is_link)
		read_login_name(port, &own_slot_class, &need);
	else if (superuser_arg(role))
		own_slot_class = SLOT_SUPERUSER;
	if (peers_at_login == 0 && !is_link)
		return;

	measure_crowding(peers_at_login);
	if (is_link ? !admit_link(need, peers_at_login) : !admit_client(role, peers_at_login))
		ereport(
			FATAL, errcode(ERRCODE_TOO_MANY_CONNECTIONS),
			own_slot_class == SLOT_SUPERUSER
				? errmsg("remaining connection slots are reserved for other nodes of the cluster")
				: errmsg(
					  "remaining connection slots are reserved for superusers and for other nodes of the cluster"),
			errhint("Raise max_connections."));

	/* InitPostgres() checks nothing if its reserves add up to zero. */
	override_superuser_slots(-privileged_role_slots);
}

static Size
slots_size(void)
{
	return offsetof(Slots, memberships) + max_worker_processes * sizeof(Membership);
}

static void
attach_slots(const char *name, LWLock *lock)
{
	bool found;

	slots = ShmemInitStruct(name, slots_size(), &found);
	slots_lock = lock;
	if (found)
		return;
	memset(slots, 0, slots_size());
	for (int i = 0; i < lengthof(slots->taken); i++)
		pg_atomic_init_u32(&slots->taken[i], 0);
	for (int i = 0; i < lengthof(slots->spare_taken); i++)
		pg_atomic_init_u32(&slots->spare_taken[i], 0);
	for (int i = 0; i < lengthof(slots->waiting); i++)
		pg_atomic_init_u32(&slots->waiting[i], 0);
	pg_atomic_init_u32(&slots->tight, 0);
	pg_atomic_init_u64(&slots->full_until, 0);
	pg_atomic_init_u64(&slots->next_eviction, NEVER);
	slots->peers_in_file = read_peers_file();
}

void
slots_init(void)
{
	static const SharedArea area = {"colocate connection slots", slots_size, attach_slots};

	DefineCustomIntVariable("colocate.slot_timeout",
							"How long a session waits for another node to free a connection slot.",
							NULL, &slot_timeout, slot_timeout, 0, 3600 * 1000, PGC_USERSET,
							GUC_UNIT_MS, NULL, NULL, NULL);
	shared_area_register(&area);
}
