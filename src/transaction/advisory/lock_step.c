/*
 * lock_step.c
 *	  What one node does towards an advisory lock.
 *
 * acquire.c has the order of the steps, and the reasons.  Besides the lock itself there are
 * *auxiliary* locks, which AuxLock lists.  These are PostgreSQL's locks too, so waits for them can
 * be canceled and the deadlock detector sees them.  They belong to the transaction, so an error
 * releases them wherever they are.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/fault.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/advisory/internal.h"
#include "transaction/membership/membership.h"

#define POLL_MS 20

/* Goes into the last field of a tag, above the form of the key. */
typedef enum AuxLock
{
	AUX_QUEUE = 0xC0, /* is held during a turn */
	AUX_TRY,		  /* is held during the turn of a call that does not wait */
	AUX_COMMIT,		  /* is held by a holder's transaction on a node where it commits */
	AUX_MEMBERSHIP	  /* has no key; keeps new locks out while a node is added or removed */
} AuxLock;

/* The transaction has taken a lock that is to end with it. */
static bool locks_for_transaction;

static LOCKTAG
lock_tag(const AdvisoryLock *lock)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, lock->high, lock->low, lock->form);
	return tag;
}

/* Those who look for advisory locks in pg_locks do not find these. */
static LOCKTAG
aux_tag(const AdvisoryLock *lock, AuxLock aux)
{
	LOCKTAG tag = lock_tag(lock);

	tag.locktag_type = LOCKTAG_USERLOCK;
	tag.locktag_field4 |= aux << 8;
	return tag;
}

static LOCKTAG
membership_tag(void)
{
	return aux_tag(&(AdvisoryLock){0}, AUX_MEMBERSHIP);
}

bool
is_auxiliary_lock(const LOCKTAG *tag)
{
	int aux = tag->locktag_field4 >> 8;

	return tag->locktag_type == LOCKTAG_USERLOCK && aux >= AUX_QUEUE && aux <= AUX_MEMBERSHIP;
}

bool
lock_here(const AdvisoryLock *lock, bool for_session, bool waits)
{
	LOCKTAG tag = lock_tag(lock);

	if (LockAcquire(&tag, lock->mode, for_session, !waits) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	locks_for_transaction |= !for_session;
	return true;
}

/*
 * The session's hold comes before the transaction's goes, so no check finds the lock free in
 * between.  LockAcquire() does not wait for a lock that the backend has already.
 */
void
keep_here(const AdvisoryLock *lock)
{
	(void) lock_here(lock, true, true);
	(void) unlock_here(lock, false);
}

bool
unlock_here(const AdvisoryLock *lock, bool for_session)
{
	LOCKTAG tag = lock_tag(lock);

	return LockRelease(&tag, lock->mode, for_session);
}

static bool
take(LOCKTAG tag, LOCKMODE mode, bool waits, int timeout)
{
	int saved = LockTimeout;
	volatile bool taken = false;

	LockTimeout = timeout;
	PG_TRY();
	{
		taken = LockAcquire(&tag, mode, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
	}
	PG_FINALLY();
	{
		LockTimeout = saved;
	}
	PG_END_TRY();
	return taken;
}

bool
claim_here(const LockStep *step)
{
	if (!take(lock_tag(&step->lock), step->lock.mode, step->waits, step->timeout))
		return false;
	locks_for_transaction |= !step->for_session;
	return true;
}

static void
release(LOCKTAG tag, LOCKMODE mode)
{
	LockRelease(&tag, mode, false);
}

/* Takes a lock and releases it at once.  Returns whether it could be taken. */
static bool
pass(LOCKTAG tag, LOCKMODE mode, bool waits, int timeout)
{
	if (!take(tag, mode, waits, timeout))
		return false;
	release(tag, mode);
	return true;
}

/*
 * A standby's locks are its own, as in PostgreSQL.  A node whose extension has yet to be
 * updated cannot call the others, and the tool that updates it may want a lock first.
 */
bool
has_other_nodes(void)
{
	const Cluster *cluster;

	if (!IsTransactionState() || !OidIsValid(MyDatabaseId) || !catalog_ready() ||
		!versions_match() || RecoveryInProgress())
		return false;
	cluster = cluster_get();
	return cluster->roster != NODE_SET(cluster->self) || cluster->removed;
}

/*
 * add_node() holds the membership lock until it commits, so after passing that we see its new
 * member.  A server has the extension before that lock is taken there, so one without it has
 * nothing to wait for.
 */
bool
is_still_alone(void)
{
	AcceptInvalidationMessages();
	if (!IsTransactionState() || !OidIsValid(MyDatabaseId) || !catalog_ready())
		return true;
	(void) pass(membership_tag(), ShareLock, true, LockTimeout);
	AcceptInvalidationMessages();
	return !has_other_nodes();
}

/* On the session's node */

static StepOutcome
take_again(const LockStep *step)
{
	LOCKTAG tag = lock_tag(&step->lock);

	if (lock_is_mine(&tag, ExclusiveLock) || lock_is_mine(&tag, step->lock.mode))
		return lock_here(&step->lock, step->for_session, step->waits) ? OUTCOME_DONE : OUTCOME_HELD;

	/*
	 * On a node without a lease, the launcher would end a session that claimed a lock, so an error
	 * now is kinder.  The lease also runs out while our processes make way for DROP DATABASE or its
	 * like.  That command fails in a few seconds because of this session, so we wait for it.
	 */
	while (database_is_locked(MyDatabaseId))
		pause_for(POLL_MS);
	standing_check();
	return lock_is_mine(&tag, ShareLock) ? OUTCOME_HELD_SHARED : OUTCOME_NOT_HELD;
}

/*
 * A commit is visible a moment before its invalidations are sent.  In that moment a link backend
 * with a fresh cache can answer a new member's check, while our cache still lacks that member.  We
 * would then miss each other's claims, so this reads the table itself.
 */
static int64
committed_epoch(void)
{
	CatalogScan scan;
	int64 epoch = 0;

	for (catalog_scan_begin(&scan, CATALOG_CLUSTER, 0, NULL); catalog_scan_next(&scan);)
		epoch = catalog_int64(&scan, CLUSTER_EPOCH);
	return epoch;
}

/*
 * The lock comes first.  Whoever removes this node, or drops its lease, does that first and then
 * ends the holders.  So either it finds our lock, or we find the membership lock taken or the
 * standing gone.
 *
 * The members are read last.  A node that joins or returns after that checks this one only after
 * our claim, and so finds it.
 */
static StepOutcome
claim(const LockStep *step, StringInfo reply)
{
	const Cluster *cluster;
	MemberList members = {0};

	if (!claim_here(step))
		return OUTCOME_HELD;
	(void) pass(membership_tag(), ShareLock, true, step->timeout);
	AcceptInvalidationMessages();
	epoch_await(committed_epoch());
	standing_check();

	cluster = cluster_get();
	members.epoch = cluster->epoch;
	members.nodes = cluster->nodes;
	foreach_node_id (node, cluster->fenced)
		members.fenced_terms[node] = cluster->members[node].term;
	pq_sendbytes(reply, (char *) &members, sizeof(members));
	fault_point("after-advisory-claim");
	return OUTCOME_DONE;
}

/* On the key's home */

static StepOutcome
begin_turn(const LockStep *step)
{
	LOCKTAG try_tag = aux_tag(&step->lock, AUX_TRY);

	/* This wait is only for other calls that do not wait, so lock_timeout does not apply. */
	if (!step->waits)
		(void) take(try_tag, step->lock.mode, true, 0);
	if (!step->upgrades &&
		!take(aux_tag(&step->lock, AUX_QUEUE), step->lock.mode, step->waits, step->timeout))
	{
		release(try_tag, step->lock.mode);
		return OUTCOME_HELD;
	}
	serve_hold_lock(true);
	return OUTCOME_DONE;
}

static void
end_turn(const LockStep *step)
{
	if (!step->upgrades)
		release(aux_tag(&step->lock, AUX_QUEUE), step->lock.mode);
	if (!step->waits)
		release(aux_tag(&step->lock, AUX_TRY), step->lock.mode);
	serve_hold_lock(false);
}

/* On any node */

/* A fenced node may have a lease, and so holders, until every other has recorded its fence. */
static void
await_fence(int node, int64 term)
{
	Moment start = steady_clock();

	while (cluster_get()->members[node].ended_term < term)
	{
		if (has_lasted(start, (int64) LEASE_MS + node_timeout))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("node \"%s\" has not recorded that node \"%s\" is fenced",
						   cluster_get()->members[cluster_get()->self].name,
						   cluster_get()->members[node].name),
					errdetail("Sessions of the fenced node may still hold advisory locks."),
					errhint("See colocate.nodes, and run the transaction again."));
		pause_for(POLL_MS);
		AcceptInvalidationMessages();
	}
}

static StepOutcome
check_conflicts(const LockStep *step, StringInfo body)
{
	MemberList members;

	pq_copymsgbytes(body, (char *) &members, sizeof(members));
	epoch_await(members.epoch);
	for (int node = 0; node < MAX_NODES; node++)
		if (members.fenced_terms[node] != 0)
			await_fence(node, members.fenced_terms[node]);

	if (!pass(lock_tag(&step->lock), step->lock.mode, false, 0))
		return OUTCOME_HELD;
	if (!pass(aux_tag(&step->lock, AUX_COMMIT), step->lock.mode, false, 0))
		return OUTCOME_COMMITTING;
	return OUTCOME_DONE;
}

static StepOutcome
run_step(const LockStep *step, StringInfo body, StringInfo reply)
{
	const AdvisoryLock *lock = &step->lock;

	switch (step->kind)
	{
		case STEP_TAKE_AGAIN:
			return take_again(step);
		case STEP_CLAIM:
			return claim(step, reply);
		case STEP_KEEP:
			keep_here(lock);
			break;
		case STEP_WITHDRAW:
			(void) unlock_here(lock, false);
			break;
		case STEP_UNLOCK:
			return unlock_here(lock, true) ? OUTCOME_DONE : OUTCOME_NOT_HELD;
		case STEP_UNLOCK_ALL:
			LockReleaseSession(USER_LOCKMETHOD);
			break;
		case STEP_BEGIN_TURN:
			return begin_turn(step);
		case STEP_END_TURN:
			end_turn(step);
			break;
		case STEP_CHECK:
			return check_conflicts(step, body);
		case STEP_AWAIT_HOLDERS:
			(void) pass(lock_tag(lock), lock->mode, true, step->timeout);
			break;
		case STEP_AWAIT_COMMITS:
			(void) pass(aux_tag(lock, AUX_COMMIT), lock->mode, true, step->timeout);
			break;
	}
	return OUTCOME_DONE;
}

/* A reply ends with the outcome. */
static void
serve_step(StringInfo body, StringInfo reply)
{
	LockStep step;

	pq_copymsgbytes(body, (char *) &step, sizeof(step));
	pq_sendbyte(reply, run_step(&step, body, reply));
}

Request *
lock_step_send(int node, const LockStep *step, const MemberList *members)
{
	StringInfo body = makeStringInfo();

	pq_sendbytes(body, (const char *) step, sizeof(*step));
	if (members != NULL)
		pq_sendbytes(body, (const char *) members, sizeof(*members));
	return request_send(node, REQUEST_ADVISORY_STEP, EFFECT_READS, body);
}

StepOutcome
lock_step_wait(Request *request, MemberList *members)
{
	StringInfo reply = request_wait(request);

	if (members != NULL && reply->len > 1)
		pq_copymsgbytes(reply, (char *) members, sizeof(*members));
	return pq_getmsgbyte(reply);
}

/* Commits */

/*
 * A holder's locks go with its backend, which may be lost while other nodes have yet to commit for
 * it.  The next holder must see those rows.  So the transaction takes a *commit lock* for each key
 * on each of those nodes.  AtPrepare_Locks() hands it to the prepared transaction, which releases
 * it only after its rows are visible.
 *
 * Its mode conflicts with the same requests as the advisory lock's does, but not with other commit
 * locks.
 */
static void
serve_commit_locks(StringInfo body, StringInfo reply)
{
	while (body->cursor < body->len)
	{
		AdvisoryLock lock;

		pq_copymsgbytes(body, (char *) &lock, sizeof(lock));
		(void) take(aux_tag(&lock, AUX_COMMIT),
					lock.mode == ExclusiveLock ? RowExclusiveLock : RowShareLock, true, 0);
	}
}

void
advisory_post_commit_locks(NodeSet nodes)
{
	List *locks = advisory_locks_of(MyProc);
	StringInfo body;
	ListCell *cell;

	if (locks == NIL)
		return;
	body = makeStringInfo();
	foreach (cell, locks)
		pq_sendbytes(body, lfirst(cell), sizeof(AdvisoryLock));
	foreach_node_id (node, nodes)
		request_post(node, REQUEST_ADVISORY_COMMIT_LOCKS, EFFECT_WRITES, body);
}

/*
 * A prepared transaction cannot be ended when its node is fenced, so the others would give its lock
 * away.  A node that is alone allows it, and the prepared transaction keeps the membership lock, in
 * case a node is being added.
 */
void
advisory_locks_check_prepare(void)
{
	if (!locks_for_transaction || advisory_locks_of(MyProc) == NIL)
		return;
	if (catalog_ready())
		(void) take(membership_tag(), ShareLock, true, LockTimeout);
	if (!is_still_alone())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that has taken an advisory lock"),
				errdetail("The lock would be lost if this node were fenced."),
				errhint("Take a session-level lock, and release it after COMMIT PREPARED."));
}

void
advisory_locks_reset(void)
{
	locks_for_transaction = false;
}

/* Changes of membership */

static char *
describe_key(const AdvisoryLock *lock)
{
	return lock->form == ADVISORY_KEY_INT8
			   ? psprintf(INT64_FORMAT, (int64) ((uint64) lock->high << 32 | lock->low))
			   : psprintf("(%d, %d)", (int32) lock->high, (int32) lock->low);
}

/* Refuses those of prepared transactions, for the reason above.  "out" may be NULL. */
static void
list_held_locks(StringInfo out)
{
	const LockData *locks = GetLockStatusData();

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *held = &locks->locks[i];
		AdvisoryLock lock;

		if (held->locktag.locktag_field1 != MyDatabaseId ||
			!advisory_lock_from_tag(&held->locktag, held->holdMask, &lock))
			continue;
		if (held->pid == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("a prepared transaction of node \"%s\" holds advisory lock %s",
						   cluster_get()->members[cluster_get()->self].name, describe_key(&lock)),
					errhint("Commit it or roll it back before adding a node."));
		if (out != NULL)
			pq_sendbytes(out, (char *) &lock, sizeof(lock));
	}
}

/*
 * A session takes its advisory lock and then passes the membership lock.  We take the membership
 * lock and then read the lock table.  So either we find the session's lock, or it waits until the
 * change of members has ended.
 */
static void
serve_close(StringInfo body, StringInfo reply)
{
	bool leaves = pq_getmsgbyte(body);

	/* A prepared holder has the membership lock too, so we must fail rather than wait for it. */
	if (!leaves)
		list_held_locks(NULL);
	(void) take(membership_tag(), ExclusiveLock, true, 0);
	if (leaves)
		lock_holders_end(MyDatabaseId);
	else
		list_held_locks(reply);
}

static StringInfo
lock_membership(int node, bool leaves)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, leaves);
	return request_wait(request_send(node, REQUEST_ADVISORY_CLOSE, EFFECT_WRITES, body));
}

void
advisory_locks_close(int node)
{
	(void) lock_membership(node, true);
}

static void
refuse_if_held(const AdvisoryLock *lock, const StringInfoData *held, int node, int newcomer)
{
	for (int at = 0; at < held->len; at += sizeof(AdvisoryLock))
	{
		AdvisoryLock other;

		memcpy(&other, held->data + at, sizeof(other));
		if (memcmp(lock, &other, offsetof(AdvisoryLock, mode)) == 0 &&
			(lock->mode == ExclusiveLock || other.mode == ExclusiveLock))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot add node \"%s\": advisory lock %s is held both there and on "
						   "node \"%s\"",
						   cluster_get()->members[newcomer].name, describe_key(lock),
						   cluster_get()->members[node].name),
					errhint("End one of the two sessions, which pg_locks shows."));
	}
}

void
advisory_locks_merge(int newcomer)
{
	NodeSet members = cluster_get()->nodes & ~NODE_SET(newcomer);
	StringInfo brought = lock_membership(newcomer, false);

	/* Only a node that was alone can have a prepared holder. */
	if (brought->len == 0 && node_set_size(members) > 1)
		return;
	foreach_node_id (node, members)
	{
		StringInfo held = lock_membership(node, false);

		for (brought->cursor = 0; brought->cursor < brought->len;)
		{
			AdvisoryLock lock;

			CHECK_FOR_INTERRUPTS();
			pq_copymsgbytes(brought, (char *) &lock, sizeof(lock));
			refuse_if_held(&lock, held, node, newcomer);
		}
	}
}

void
lock_step_init(void)
{
	const int flags = HANDLER_ANY_USER | HANDLER_ANY_EPOCH;

	request_register_special(REQUEST_ADVISORY_STEP, serve_step, flags | HANDLER_NO_ROWS);
	request_register_special(REQUEST_ADVISORY_COMMIT_LOCKS, serve_commit_locks, flags);
	request_register_special(REQUEST_ADVISORY_CLOSE, serve_close, flags);
}
