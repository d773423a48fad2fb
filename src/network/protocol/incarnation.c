/*
 * incarnation.c
 *	  Tells a member from a copy of it.
 *
 * A node's name and the secret are rows, so every copy of its database has them.  What
 * a copy cannot have is the node's address.  So each database has an *incarnation*, which
 * is drawn anew when its server starts and is never stored as its own, and the member
 * is the one whose incarnation is found by connecting to the member's address.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "common/controldata_utils.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "base/catalog/catalog.h"
#include "base/util/shared_area.h"
#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "network/protocol/internal.h"

#define NO_CHALLENGE "It has hung up, or did not answer within colocate.node_timeout."

typedef struct ServerStart
{
	uint64 random;
	XLogRecPtr checkpoint;
} ServerStart;

static ServerStart *start;

void
identities_forget(Identities *identities)
{
	SpinLockAcquire(&identities->mutex);
	memset(&identities->whereabouts, 0, sizeof(Identities) - offsetof(Identities, whereabouts));
	SpinLockRelease(&identities->mutex);
}

uint64
own_incarnation(void)
{
	return start->random + MyDatabaseId;
}

/* After a clean shutdown nothing is replayed, and the checkpoint is the last record. */
XLogRecPtr
position_at_start(void)
{
	XLogRecPtr replayed = GetXLogReplayRecPtr(NULL);

	return Max(replayed, start->checkpoint);
}

Whereabouts
own_whereabouts(void)
{
	const Identities *identities = upcalls.identities(false);

	return identities != NULL ? identities->whereabouts : WHEREABOUTS_UNKNOWN;
}

uint64
incarnation_at_address(int node)
{
	Identities *identities = upcalls.identities(true);
	uint64 incarnation;

	SpinLockAcquire(&identities->mutex);
	incarnation = identities->at_address[node];
	SpinLockRelease(&identities->mutex);
	return incarnation;
}

void
incarnation_note(int node, uint64 incarnation)
{
	Identities *identities = upcalls.identities(true);

	SpinLockAcquire(&identities->mutex);
	identities->at_address[node] = incarnation;
	SpinLockRelease(&identities->mutex);
}

/* Returns false at the deadline, and if the connection is lost. */
static bool
await_input(Dial *dial, Moment deadline)
{
	if (steady_clock() >= deadline)
		return false;
	dials_await(&dial, 1, milliseconds_until(deadline));
	return PQconsumeInput(dial_connection(dial));
}

static const char *
read_incarnation(Dial *dial, Moment deadline, uint64 *incarnation)
{
	const char *problem = NULL;
	PGresult *result;
	char *challenge;
	PGconn *conn;
	int length;

	if (dial_complete(dial, deadline) != DIAL_CONNECTED)
		return pchomp(dial_problem(dial));
	conn = dial_connection(dial);
	if (!PQsendQuery(conn, LINK_STATEMENT) || PQflush(conn) != 0)
		return pchomp(PQerrorMessage(conn));
	while (PQisBusy(conn))
		if (!await_input(dial, deadline))
			return NO_CHALLENGE;

	result = PQgetResult(conn);
	if (PQresultStatus(result) != PGRES_COPY_BOTH)
		problem = pchomp(result_to_error(result, ERROR).message);
	PQclear(result);
	if (problem != NULL)
		return problem;

	while ((length = PQgetCopyData(conn, &challenge, true)) == 0)
		if (!await_input(dial, deadline))
			return NO_CHALLENGE;
	if (length < 0)
		return NO_CHALLENGE;
	if (length < CHALLENGE_LENGTH + (int) sizeof(uint64))
		problem = "It runs another version of colocate.";
	else
	{
		memcpy(incarnation, challenge + CHALLENGE_LENGTH, sizeof(uint64));
		*incarnation = pg_ntoh64(*incarnation);
	}
	PQfreemem(challenge);
	return problem;
}

/*
 * Finds the incarnation of whatever is at an address.  Returns why it could not, or NULL.
 *
 * It opens a link only as far as the challenge, which it does not answer.  If it did, the other
 * node would call back to check this one, and so on without end.
 */
static const char *
ask_incarnation(const char *conninfo, uint64 *incarnation)
{
	Dial *dial = dial_start_link(conninfo, SLOT_BACKGROUND, NEED_FIRST);
	const char *volatile problem = NULL;

	PG_TRY();
	{
		problem = read_incarnation(dial, after_milliseconds(node_timeout), incarnation);
	}
	PG_FINALLY();
	{
		dial_finish(dial);
	}
	PG_END_TRY();
	return problem;
}

/*
 * If nobody answers, what was found before still counts: the address may be out of reach for a
 * while.
 */
const char *
incarnation_find_self(void)
{
	const Cluster *cluster = cluster_get();
	uint64 found = 0;
	const char *problem = ask_incarnation(cluster->members[cluster->self].conninfo, &found);

	if (problem == NULL)
		upcalls.identities(true)->whereabouts =
			found == own_incarnation() ? WHEREABOUTS_HOME : WHEREABOUTS_COPY;
	return problem;
}

const char *
impostor_reason(void)
{
	const Cluster *cluster = cluster_get();
	const char *name = cluster->members[cluster->self].name;

	if (RecoveryInProgress())
		return psprintf("this server is a standby of node \"%s\" of cluster \"%s\"", name,
						cluster->name);
	if (own_whereabouts() == WHEREABOUTS_COPY)
		return psprintf("this database is a copy of node \"%s\" of cluster \"%s\"", name,
						cluster->name);
	return NULL;
}

void
refuse_if_impostor(void)
{
	const Cluster *cluster = cluster_get();
	const char *reason = impostor_reason();

	if (reason == NULL)
		return;
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW), errmsg_internal("%s", reason),
				errdetail("It has only that node's share of the distributed tables, and lags "
						  "behind the other nodes."),
				errhint("Connect to a node of the cluster."));
	ereport(
		ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW), errmsg_internal("%s", reason),
		errdetail("The node itself answers at \"%s\".", cluster->members[cluster->self].conninfo),
		errhint("Connect to the node, and copy distributed tables with pg_dump. If this is to "
				"replace the node, stop that and give this server its address."));
}

/*
 * The member's address is called only if the incarnation is not the one last found there, so as a
 * rule once after each restart.  A caller that is not in the roster has no address here.  It is
 * adding this node, or it has been removed and its requests are refused for its ended term.
 */
void
incarnation_admit(int node, uint64 incarnation)
{
	const Cluster *cluster = cluster_get();
	const char *problem;
	uint64 found = 0;

	if (node == cluster->self)
		found = own_incarnation();
	else if (!node_set_has(cluster->roster, node) || incarnation_at_address(node) == incarnation)
		return;
	else if ((problem = ask_incarnation(cluster->members[node].conninfo, &found)) == NULL)
		incarnation_note(node, found);
	else
		ereport(FATAL, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" cannot call back node \"%s\": %s",
					   cluster->members[cluster->self].name, cluster->members[node].name, problem));
	if (found != incarnation)
		ereport(FATAL, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("the caller is a copy of node \"%s\", which itself answers at \"%s\"",
					   cluster->members[node].name, cluster->members[node].conninfo));
}

static Size
start_size(void)
{
	return sizeof(ServerStart);
}

/* This runs before recovery, also when the postmaster starts over after a crash. */
static void
attach_start(const char *name, LWLock *lock)
{
	ControlFileData *control;
	bool found;
	bool intact;

	start = ShmemInitStruct(name, sizeof(ServerStart), &found);
	if (found)
		return;
	if (!pg_strong_random(&start->random, sizeof(start->random)))
		elog(ERROR, "could not generate an incarnation");
	control = get_controlfile(DataDir, &intact);
	start->checkpoint = control->checkPoint;
	pfree(control);
}

void
incarnation_init(void)
{
	static const SharedArea area = {"colocate incarnation", start_size, attach_start};

	shared_area_register(&area);
}
