/*
 * slots.c
 *	  Keeps connection slots for the links that the cluster cannot do without.
 *
 * The links of background work have a reserve, and so have those of superusers'
 * sessions.  A login is refused if it would leave fewer slots free than the
 * classes above it have not yet taken of theirs.  The slots that PostgreSQL keeps
 * for superusers come on top of that.
 *
 * A login is judged before it has a database, so the workers put what it needs to
 * know into shared memory.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/auth.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "postmaster/postmaster.h"
#include "replication/walsender.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/acl.h"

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

typedef struct Membership
{
	Oid database; /* InvalidOid if the entry is free */
	int peers;
	char link_role[NAMEDATALEN];
} Membership;

typedef struct Slots
{
	pg_atomic_uint32 taken[SLOT_BACKGROUND + 1]; /* by links; ordinary ones are not counted */
	int peers_in_file;
	Moment first_login; /* since recovery ended */
	Membership memberships[FLEXIBLE_ARRAY_MEMBER];
} Slots;

/* Each belongs to a worker. */
#define foreach_membership(entry)                                                                  \
	for (Membership *entry = slots->memberships;                                                   \
		 entry < slots->memberships + max_worker_processes; entry++)

SlotClass own_slot_class = SLOT_ORDINARY;

static Slots *slots;
static LWLock *slots_lock;

static int configured_superuser_slots;
static bool overridden;

const char *
slot_class_name(SlotClass class)
{
	static const char *const names[] = {
		[SLOT_ORDINARY] = "colocate",
		[SLOT_SUPERUSER] = "colocate for a superuser",
		[SLOT_BACKGROUND] = "colocate for background work",
	};

	return names[class];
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

static SlotClass
declared_class(const Port *port)
{
	for (SlotClass class = SLOT_SUPERUSER; class <= SLOT_BACKGROUND; class ++)
		if (port->application_name != NULL &&
			strcmp(port->application_name, slot_class_name(class)) == 0)
			return class;
	return SLOT_ORDINARY;
}

/*
 * Background work has one more for checking an address.  A superuser has what one
 * session can use, with a shuffle.  Together they are at most half of all slots.
 */
static int
unused_reserve(SlotClass class, int peers)
{
	int reserve = class == SLOT_BACKGROUND
					  ? Min(BACKGROUND_LINKS_PER_PEER * peers + 1, MaxConnections / 3)
					  : Min(peers + 1, MaxConnections / 6);
	int taken = (int) pg_atomic_read_u32(&slots->taken[class]);

	return peers > 0 ? Max(0, reserve - taken) : 0;
}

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
require_free_slots(int count)
{
	if (count > 0 && !have_free_slots(count))
		ereport(FATAL, errcode(ERRCODE_TOO_MANY_CONNECTIONS),
				errmsg("remaining connection slots are reserved for other nodes of the cluster"),
				errhint("Raise max_connections."));
}

static void
leave_slot(int code, Datum class)
{
	pg_atomic_fetch_sub_u32(&slots->taken[DatumGetInt32(class)], 1);
}

void
slots_judge_login(Port *port, int status)
{
	bool is_link;
	int peers;
	int for_background;
	int for_links;

	/* WAL senders have slots of their own. */
	if (status != STATUS_OK || am_walsender)
		return;
	peers = look_at_clusters(port->user_name, &is_link);
	for_background = unused_reserve(SLOT_BACKGROUND, peers);
	for_links = for_background + unused_reserve(SLOT_SUPERUSER, peers);

	if (is_link && declared_class(port) != SLOT_ORDINARY)
	{
		own_slot_class = declared_class(port);
		if (own_slot_class != SLOT_BACKGROUND)
			require_free_slots(for_background);
		on_shmem_exit(leave_slot, Int32GetDatum(own_slot_class));
		pg_atomic_fetch_add_u32(&slots->taken[own_slot_class], 1);

		/* InitPostgres() checks nothing if its reserves add up to zero. */
		override_superuser_slots(-privileged_role_slots);
	}
	else if (superuser_arg(get_role_oid(port->user_name, true)))
	{
		own_slot_class = SLOT_SUPERUSER;
		require_free_slots(for_links);
	}
	else if (for_links > 0)
		override_superuser_slots(superuser_slots + for_links);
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
	slots->peers_in_file = read_peers_file();
}

void
slots_init(void)
{
	static const SharedArea area = {"colocate connection slots", slots_size, attach_slots};

	shared_area_register(&area);
}
