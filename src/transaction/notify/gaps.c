/*
 * gaps.c
 *	  Lets a node find out that notifications were committed without it.
 *
 * A transaction does not fail because some node cannot be told of its notifications.  It
 * leaves a *gap*.  Each node counts the gaps that it has left for each other one, and all
 * counts spread by gossip, so they also get around a broken link.  A node that finds a
 * count for itself raised ends its listeners' sessions.
 *
 * A count is raised before the commit, so that a crash cannot hide the gap.  It is raised
 * again after the commit, because a session may have begun to listen after its node saw the
 * first rise.  The file gets both rises at the first, so that a restart after a crash makes up
 * for the second.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "catalog/pg_database.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"

#include "base/util/shared_area.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/internal.h"

#define GAPS_FILE "colocate.gaps.%u"

typedef struct Gaps
{
	Oid database;
	uint64 counts[MAX_NODES][MAX_NODES]; /* by the node that left them, and the one left out */
	uint64 stored[MAX_NODES];			 /* this node's counts as the file has them */
	NodeSet left_out;			 /* the nodes that were left out since their last sign of life */
	NodeSet without_listeners;	 /* as they last said; it only decides how long to wait for them */
	Moment alive[MAX_NODES];	 /* of gaps_note_alive() */
	Greeting greeted[MAX_NODES]; /* the last that the node has answered */
} Gaps;

static LWLock *lock;

/* One for each DatabaseState. */
static Gaps *all_gaps;

/* This database's, once lock_gaps() has found it. */
static Gaps *gaps;

static void
read_file(uint64 counts[MAX_NODES])
{
	char *path = psprintf(GAPS_FILE, MyDatabaseId);
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);

	if (file < 0 && errno == ENOENT)
		return;
	errno = file < 0 ? errno : EIO;
	if (file < 0 || read(file, counts, MAX_NODES * sizeof(uint64)) != MAX_NODES * sizeof(uint64))
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
	CloseTransientFile(file);
}

static void
write_file(const uint64 counts[MAX_NODES])
{
	char *path = psprintf(GAPS_FILE, MyDatabaseId);
	char *draft = psprintf("%s.new", path);
	int file = OpenTransientFile(draft, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	errno = file < 0 ? errno : ENOSPC;
	if (file < 0 || write(file, counts, MAX_NODES * sizeof(uint64)) != MAX_NODES * sizeof(uint64))
		ereport(ERROR, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", draft));
	CloseTransientFile(file);
	(void) durable_rename(draft, path, ERROR);
}

static void
lock_gaps(int self)
{
	gaps = &all_gaps[shared_lock(LW_SHARED) - shared->databases];
	shared_unlock();

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (gaps->database == MyDatabaseId)
		return;
	memset(gaps, 0, sizeof(Gaps));
	read_file(gaps->stored);
	memcpy(gaps->counts[self], gaps->stored, sizeof(gaps->stored));
	gaps->database = MyDatabaseId;
}

/* Gossip must not wait for the disk, so the file's writers have a lock of their own. */
void
gaps_begin(int self, NodeSet nodes)
{
	uint64 stored[MAX_NODES];

	LockDatabaseObject(DatabaseRelationId, MyDatabaseId, 0, ExclusiveLock);
	lock_gaps(self);
	memcpy(stored, gaps->stored, sizeof(stored));
	foreach_node_id (node, nodes)
		stored[node] = Max(stored[node], gaps->counts[self][node]) + 2;
	LWLockRelease(lock);

	write_file(stored);

	lock_gaps(self);
	memcpy(gaps->stored, stored, sizeof(stored));
	foreach_node_id (node, nodes)
		gaps->counts[self][node]++;
	gaps->left_out |= nodes;
	LWLockRelease(lock);
	UnlockDatabaseObject(DatabaseRelationId, MyDatabaseId, 0, ExclusiveLock);
}

void
gaps_end(int self, NodeSet nodes)
{
	Assert(gaps != NULL && !node_set_has(nodes, self));
	LWLockAcquire(lock, LW_EXCLUSIVE);
	foreach_node_id (node, nodes)
		gaps->counts[self][node]++;
	LWLockRelease(lock);
}

/*
 * Some senders count no gap: one whose link here is lost after its announcement, and one that
 * read the members before this node's term began.  A greeting waits for them, so one that has
 * succeeded in this term, and since the last turn was lost, has left none of them on that node.
 */
NodeSet
gaps_note_greeting(int self, Greeting greeting, NodeSet answered, NodeSet unanswered)
{
	NodeSet doubted = 0;

	lock_gaps(self);
	foreach_node_id (node, answered)
		gaps->greeted[node] = greeting;
	foreach_node_id (node, unanswered)
		if (gaps->greeted[node].term != greeting.term ||
			gaps->greeted[node].lost_turns != greeting.lost_turns)
			doubted |= NODE_SET(node);
	LWLockRelease(lock);
	return doubted;
}

void
gaps_write(StringInfo out, int self)
{
	pq_sendbyte(out, self);
	pq_sendbyte(out, listeners_exist());
	lock_gaps(self);
	for (int from = 0; from < MAX_NODES; from++)
		for (int to = 0; to < MAX_NODES; to++)
		{
			if (gaps->counts[from][to] == 0)
				continue;
			pq_sendbyte(out, from);
			pq_sendbyte(out, to);
			pq_sendint64(out, gaps->counts[from][to]);
		}
	LWLockRelease(lock);
	pq_sendbyte(out, MAX_NODES);
}

/*
 * The listeners are ended under the lock.  Otherwise a session could find the count known
 * already, begin to listen, and be ended for a gap from before its time.
 */
void
gaps_read(StringInfo in, int self)
{
	NodeSet sender = NODE_SET(pq_getmsgbyte(in) % MAX_NODES);
	bool has_listeners = pq_getmsgbyte(in);
	int from;

	lock_gaps(self);
	gaps->without_listeners = (gaps->without_listeners & ~sender) | (has_listeners ? 0 : sender);
	while ((from = pq_getmsgbyte(in)) < MAX_NODES)
	{
		int to = pq_getmsgbyte(in) % MAX_NODES;
		uint64 count = pq_getmsgint64(in);

		if (count <= gaps->counts[from][to])
			continue;
		gaps->counts[from][to] = count;
		if (to == self)
			listeners_end(MISS_UNREACHED);
	}
	LWLockRelease(lock);
}

/*
 * A node is given up when the heartbeat process calls it silent.  One round without an answer is
 * enough if that ends no session, because the node has no listeners or has been left out already.
 */
NodeSet
nodes_given_up(int self)
{
	Peers peers = standing_get().peers;
	NodeSet nodes = 0;

	lock_gaps(self);
	gaps->left_out &= ~peers.heard;
	foreach_node_id (node, (gaps->left_out | gaps->without_listeners | peers.silent) & ~peers.heard)
		if (gaps->alive[node] == 0 || has_lasted(gaps->alive[node], LEASE_MS))
			nodes |= NODE_SET(node);
	LWLockRelease(lock);
	return nodes;
}

void
gaps_note_alive(int self, int node)
{
	lock_gaps(self);
	gaps->alive[node] = steady_clock();
	gaps->left_out &= ~NODE_SET(node);
	gaps->without_listeners &= ~NODE_SET(node);
	LWLockRelease(lock);
}

static Size
area_size(void)
{
	return MAX_DATABASES * sizeof(Gaps);
}

static void
attach_area(const char *name, LWLock *area_lock)
{
	bool found;

	lock = area_lock;
	all_gaps = ShmemInitStruct(name, area_size(), &found);
	for (int i = 0; i < MAX_DATABASES && !found; i++)
		all_gaps[i].database = InvalidOid;
}

void
gaps_init(void)
{
	static const SharedArea area = {"colocate gaps", area_size, attach_area};

	shared_area_register(&area);
}
