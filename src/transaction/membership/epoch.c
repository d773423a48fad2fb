/*
 * epoch.c
 *	  Lets transactions go on while placement changes under them, and ends those
 *	  that a failover has overtaken.
 *
 * Readers take no lock against moves.  Instead a transaction *pins* the epoch at
 * which it first uses the cluster, and a replica takes its next step only when
 * no older pin is left.  A backend without a snapshot runs no statement and has
 * no cut, so its pin does not count: its next statement looks afresh.
 *
 * A failover cannot wait.  It raises the *barrier*, below which a pin is fatal.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/membership/internal.h"

/* Published while the backend finds out its epoch. */
#define PIN_UNKNOWN (-1)

static bool published;

/*
 * This node's term when it pinned, or zero.  An epoch that only fenced nodes have
 * committed is undone, and its number is used again, so the barrier may not be above it.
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

/* Whoever has not seen the pin or the snapshot has made its change before the look that follows. */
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

void
epoch_adopt(int64 epoch)
{
	pinned_epoch = epoch;
	pinned_term = own_term();
	publish(epoch);
	pg_memory_barrier();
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

static void
handle_horizon(StringInfo body, StringInfo reply)
{
	const Cluster *cluster = cluster_get();
	int64 horizon = cluster->epoch;

	pg_memory_barrier();
	for (int i = 0; i < MaxBackends; i++)
	{
		const PGPROC *process = GetPGProcByNumber(i);
		int64 pin = *(volatile int64 *) &shared->pins[i];

		if (pin != 0 && (pin == PIN_UNKNOWN || pin >= cluster->barrier) && process != MyProc &&
			process->databaseId == MyDatabaseId && TransactionIdIsValid(process->xmin))
			horizon = Min(horizon, pin);
	}
	pq_sendint64(reply, horizon);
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
 * A backup has none of its primary's row locks, not even the prepared ones.  So a transaction
 * that relies on row locks must be decided before any backup takes over, or not at all.  It
 * holds this lock from its last look at the barrier until it has committed here, and a
 * failover holds it on every node until it has committed there.  The transaction waits
 * for no other node meanwhile, so the failover can afford to wait for it.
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
	request_register_special(REQUEST_HORIZON, handle_horizon, HANDLER_ANY_USER);
	request_register_special(REQUEST_HOLD_DECISIONS, handle_hold_decisions, HANDLER_ANY_USER);
}
