/*
 * epoch.c
 *	  Lets transactions go on while placement changes under them, and ends those
 *	  that a failover has overtaken.
 *
 * Readers take no lock against moves.  Instead a transaction *pins* the epoch at which it first
 * uses the cluster, by storing it in shared memory.  The oldest pin on any node is the *horizon*,
 * and a replica starts being read, or stops being written, only when the horizon has passed its
 * last change.  A backend without a snapshot runs no statement and has no cut, so its pin does not
 * count: its next statement reads the placement afresh.
 *
 * A failover cannot wait for the horizon.  It raises Cluster.barrier to its own epoch, and a
 * transaction with an older pin then fails.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/membership/internal.h"

/* Published while the backend finds out its epoch. */
#define PIN_UNKNOWN (-1)

static bool published;

/*
 * This node's term when it pinned, or zero.  Cluster.barrier does not catch every outdated pin: an
 * epoch that only fenced nodes have committed is undone, and the others use its number again.  But
 * this node was then fenced too, and has a new term by the time that it serves again.
 */
static int64 pinned_term;

static int64
own_term(void)
{
	return cluster_get()->members[cluster_get()->self].term;
}

static void
report_failover(void)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the cluster has failed over since this transaction began"),
			errhint("Run the transaction again."));
}

static void
check_term(void)
{
	if (pinned_term != 0 && unlikely(pinned_term != own_term()))
		report_failover();
}

static void
publish(int64 epoch)
{
	shared->pins[my_proc_number()] = epoch;
	published = epoch != 0;
}

/*
 * Runs before a statement first looks up a zone or table.  It races with the rebalancer, which
 * commits a new epoch, and then has handle_horizon() read the pins:
 *
 *	this backend                     a move, on this node
 *	sets its xmin, stores its pin    commits, sends invalidations
 *	memory barrier                   memory barrier
 *	reads invalidations              reads the pins and xmins
 *
 * If both read too early, the statement would use the old placement while the rebalancer takes that
 * to be out of use, and would read a replica that is no longer written.  With the memory barriers,
 * at least one sees the other's store.  Ours is needed because AcceptInvalidationMessages() takes
 * no lock when SIGetDataEntries() finds the backend's flag clear, so the processor could read that
 * flag before our stores are visible.
 *
 * The pin must be stored before the epoch is read, so PIN_UNKNOWN stands in for it meanwhile, and
 * counts as older than any.  A later statement has a pin already, but needs the memory barrier for
 * its xmin, since the pin did not count while GetSnapshotData() had not set that.
 */
void
epoch_use_placement(void)
{
	/* A link backend is covered by its coordinator's pin. */
	bool pins = pinned_epoch == 0 && !is_link_backend();

	placement_is_checked = true;
	if (pins)
		publish(PIN_UNKNOWN);
	pg_memory_barrier();
	AcceptInvalidationMessages();
	if (pins)
	{
		pinned_epoch = cluster_get()->epoch;
		pinned_term = own_term();
		publish(pinned_epoch);
	}
	check_term();
}

void
epoch_pin(void)
{
	if (pinned_epoch == 0)
		epoch_use_placement();
}

/*
 * The exporter's pin covers the imported cut only until the exporter ends, which it may do once the
 * import is over.  Without the lock, handle_horizon() could read our slot before the import and the
 * exporter's after its end, and so find neither pin.
 */
void
epoch_adopt(int64 epoch)
{
	pinned_epoch = epoch;
	pinned_term = own_term();
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	publish(epoch);
	LWLockRelease(shared->lock);
}

/* PostgreSQL's own locks on the schema have no such part. */
static LOCKTAG
prepared_pin_tag(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, NamespaceRelationId, catalog_namespace(), 1);
	return tag;
}

void
epoch_pin_prepared(void)
{
	LOCKTAG tag = prepared_pin_tag();

	(void) LockAcquire(&tag, RowExclusiveLock, false, false);
}

static bool
any_prepared_pin(void)
{
	LOCKTAG tag = prepared_pin_tag();

	return LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL ||
		   !LockRelease(&tag, ShareLock, false);
}

void
epoch_unpin(void)
{
	if (published)
		publish(0);
	pinned_epoch = pinned_term = 0;
	epoch_begin_statement();
}

void
epoch_begin_statement(void)
{
	placement_is_checked = false;
}

/*
 * The memory barrier pairs with that in epoch_use_placement().  Pins from before a failover are
 * left out, since epoch_check() fails their transactions anyway.
 *
 * A commit is visible a moment before its invalidations are sent, and a reader could then still pin
 * the previous epoch.  That moment is past, since the mover has the DDL lock on this node, which
 * the transaction that raised the epoch has released only after sending them.
 */
static void
handle_horizon(StringInfo body, StringInfo reply)
{
	const Cluster *cluster = cluster_get();
	int64 horizon = cluster->epoch;

	pg_memory_barrier();
	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < MaxBackends; i++)
	{
		const PGPROC *process = GetPGProcByNumber(i);
		int64 pin = *(volatile int64 *) &shared->pins[i];

		if (pin != 0 && (pin == PIN_UNKNOWN || pin >= cluster->barrier) && process != MyProc &&
			process->databaseId == MyDatabaseId && TransactionIdIsValid(process->xmin))
			horizon = Min(horizon, pin);
	}
	LWLockRelease(shared->lock);

	/* After the pins, since a transaction takes that lock before it gives up its pin. */
	pq_sendint64(reply, any_prepared_pin() ? 0 : horizon);
}

int64
epoch_horizon(NodeSet nodes)
{
	StringInfo replies[MAX_NODES];
	int64 horizon = PG_INT64_MAX;

	fan_out(nodes, REQUEST_HORIZON, EFFECT_READS, NULL, replies);
	foreach_node_id (node, nodes)
	{
		int64 answer = pq_getmsgint64(replies[node]);

		horizon = Min(horizon, answer);
	}
	return horizon;
}

/*
 * The nodes commit a change one after another, so a request can overtake the commit that it relies
 * on.
 */
void
epoch_await(int64 epoch)
{
	Moment start;

	if (likely(cluster_get()->epoch >= epoch))
		return;
	start = steady_clock();
	for (AcceptInvalidationMessages(); cluster_get()->epoch < epoch; AcceptInvalidationMessages())
	{
		const Cluster *cluster = cluster_get();

		if (has_lasted(start, node_timeout))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("node \"%s\" has not learnt of the cluster's latest layout",
						   cluster->members[cluster->self].name),
					errdetail("It is at epoch " INT64_FORMAT
							  ", but the request is for epoch " INT64_FORMAT ".",
							  cluster->epoch, epoch),
					errhint("See colocate.in_doubt on that node, and run the transaction again."));
		pause_for(1);
	}
}

/* The failover's own transaction has an older pin too, and sees the barrier that it has raised. */
static bool
barrier_is_own(void)
{
	CatalogScan scan;
	bool own = false;

	for (catalog_scan_begin(&scan, CATALOG_CLUSTER, 0, NULL); catalog_scan_next(&scan);)
		own |= TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(scan.row->t_data));
	return own;
}

void
epoch_check(void)
{
	if (pinned_epoch != 0 && unlikely(pinned_epoch < cluster_get()->barrier) && !barrier_is_own())
		report_failover();
	check_term();
}

static void
check_origin(void)
{
	int origin = is_link_backend() ? serve_origin()->node : cluster_get()->self;

	if (unlikely(node_is_condemned(origin)))
		report_fenced(origin);
}

void
epoch_recheck(void)
{
	AcceptInvalidationMessages();
	check_origin();
	epoch_check();
}

/*
 * A backup has none of its primary's row locks, not even the prepared ones.  Suppose that a
 * coordinator has checked the barrier, a failover then commits, and another transaction changes a
 * locked row on the new primary.  The coordinator would still commit writes that rely on the old
 * row.
 *
 * So the coordinator holds this lock in share mode from its last check until it has committed here,
 * and a failover holds it exclusively on every node until it has committed there.  Both
 * CommitTransaction() and FinishPreparedTransaction() send invalidations before they release locks,
 * so a coordinator that gets the lock after a failover sees its barrier.  The coordinator waits for
 * no other node while it has the lock, so the failover can afford to wait for it.
 */
static LOCKTAG
decision_tag(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, 0, 0);
	return tag;
}

void
epoch_begin_decision(void)
{
	LOCKTAG tag = decision_tag();

	Assert(TransactionIdIsValid(GetTopTransactionIdIfAny()));

	/* Only a failover conflicts, and if that commits, this transaction fails anyway. */
	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		report_failover();
	epoch_recheck();
}

void
epoch_end_decision(void)
{
	LOCKTAG tag = decision_tag();

	if (lock_is_mine(&tag, ShareLock))
		LockRelease(&tag, ShareLock, false);
}

static void
handle_hold_decisions(StringInfo body, StringInfo reply)
{
	LOCKTAG tag = decision_tag();

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

void
epoch_hold_decisions(NodeSet nodes)
{
	fan_out(nodes, REQUEST_HOLD_DECISIONS, EFFECT_LOCKS, NULL, NULL);
}

void
epoch_admit_request(const RequestTrailer *request)
{
	epoch_await(request->epoch);
	if (pinned_epoch == 0)
		pinned_epoch = request->pinned;
	check_origin();
	epoch_check();
}

void
epoch_init(void)
{
	request_register_special(REQUEST_HORIZON, handle_horizon, HANDLER_ANY_USER | HANDLER_NO_ROWS);
	request_register_special(REQUEST_HOLD_DECISIONS, handle_hold_decisions, HANDLER_ANY_USER);
}
