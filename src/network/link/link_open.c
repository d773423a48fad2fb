/*
 * link_open.c
 *	  Opens links, several at a time, and keeps track of their use by a transaction.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/catalog/catalog.h"
#include "network/link/internal.h"

/* Between attempts to get a slot.  Each costs the node a process and a login. */
#define FIRST_RETRY_MS 20
#define LAST_RETRY_MS (FULL_MEMORY_MS / 3)

RequestRelay request_relay;

static Link *links_by_node[2][MAX_NODES];
static int link_count;

static Origin origin;
static bool in_use;

static Link *
find_link(int node, bool autonomous)
{
	Link **place = &links_by_node[autonomous][node];

	if (*place == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		Link *link = palloc0(sizeof(Link));

		link->node = node;
		link->autonomous = autonomous;
		link->conninfo = pstrdup("");
		link->secret = pstrdup("");
		initStringInfo(&link->cancel_packet);
		dlist_init(&link->awaited);

		/* The timer of link_idle.c may look at the array at any moment. */
		pg_compiler_barrier();
		*place = links[link_count++] = link;
		MemoryContextSwitchTo(caller);
	}
	return *place;
}

static void
replace_string(char **place, const char *value)
{
	char *copy = MemoryContextStrdup(TopMemoryContext, value);

	pfree(*place);
	*place = copy;
}

static void
drop_probe(Link *link)
{
	if (link->probe != NULL)
		dial_finish(link->probe);
	link->probe = NULL;
}

static void
start_opening(Link *link, const Cluster *cluster, SlotNeed need)
{
	const Member *member = &cluster->members[link->node];
	const char *impostor = impostor_reason();

	if (cluster->link_role == NULL || cluster->secret == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" has no address", member->name),
				errhint("Give it one with colocate.init_cluster()."));

	drop_probe(link);
	strlcpy(link->name, member->name, sizeof(link->name));
	link->term = member->term;
	replace_string(&link->conninfo, member->conninfo);
	replace_string(&link->secret, cluster->secret);
	link->reason[0] = '\0';
	link->refused = link->found_no_slot = false;

	/* A refusal costs next to nothing to repeat, so only a timeout is remembered. */
	link->retry_after = 0;
	link->answered = link->sent;
	if (impostor != NULL)
	{
		snprintf(link->reason, sizeof(link->reason), "It is not called, since %s.", impostor);
		return;
	}
	link->dial = dial_start_link(member->conninfo, own_slot_class, need);
	link->stage = LINK_CONNECTING;
}

/* The steps below return false if they failed.  What they send fits any socket's buffer. */

/* Other releases may open links in other ways, so this goes by what they say at login. */
static bool
check_versions(Link *link)
{
	const char *version = PQparameterStatus(link->conn, VERSION_SETTING);
	int major = PQserverVersion(link->conn) / 10000;
	const Cluster *cluster = cluster_get();

	if (version == NULL || (strcmp(version, library_version) == 0 && major == PG_MAJORVERSION_NUM))
	{
		link->mismatch_logged = false;
		return true;
	}
	link->refused = true;
	snprintf(link->reason, sizeof(link->reason),
			 "It runs colocate %s on PostgreSQL %d, but node \"%s\" runs colocate %s on "
			 "PostgreSQL %d. Install the same versions on all nodes, and restart them.",
			 version, major, cluster->members[cluster->self].name, library_version,
			 PG_MAJORVERSION_NUM);
	if (!link->mismatch_logged)
		ereport(LOG, errmsg("node \"%s\" runs another version", link->name),
				errdetail_internal("%s", link->reason));
	link->mismatch_logged = true;
	return false;
}

static bool
continue_connecting(Link *link)
{
	DialState state = dial_continue(link->dial);

	link->found_no_slot = dial_found_no_slot(link->dial);
	if (link->found_no_slot)
		crowding_note(link->node, CROWDING_FULL);
	if (state != DIAL_CONNECTED)
		return state == DIAL_PENDING;
	link->conn = dial_connection(link->dial);
	if (!check_versions(link) || !PQsendQuery(link->conn, LINK_STATEMENT))
		return false;
	link->stage = LINK_ASKING;
	return PQflush(link->conn) == 0;
}

static bool
read_statement_result(Link *link)
{
	PGresult *result = PQgetResult(link->conn);

	if (PQresultStatus(result) == PGRES_COPY_BOTH)
		link->stage = LINK_AWAITING_CHALLENGE;
	else
	{
		const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

		link->refused = true;
		snprintf(link->reason, sizeof(link->reason), "%s%s%s",
				 result_to_error(result, ERROR).message, hint ? ". " : "", hint ? hint : "");
	}
	PQclear(result);
	return link->stage == LINK_AWAITING_CHALLENGE;
}

/* Each message is read into cancel_packet, since the last of them ends with that. */
static bool
continue_handshake(Link *link)
{
	StringInfo received = &link->cancel_packet;
	StringInfoData answer;
	char *message;
	int length;

	if (!PQconsumeInput(link->conn))
		return false;
	if (link->stage == LINK_ASKING)
	{
		if (PQisBusy(link->conn))
			return true;
		if (!read_statement_result(link))
			return false;
	}

	length = PQgetCopyData(link->conn, &message, true);
	if (length <= 0)
		return length == 0;
	resetStringInfo(received);
	appendBinaryStringInfo(received, message, length);
	PQfreemem(message);

	if (link->stage == LINK_AWAITING_WELCOME)
	{
		handshake_read_welcome(received);
		incarnation_note(link->node, link->incarnation);
		link_opened(link);
		return true;
	}
	initStringInfo(&answer);
	link->incarnation = handshake_write_answer(&answer, received, link->node);
	link->stage = LINK_AWAITING_WELCOME;
	return PQputCopyData(link->conn, answer.data, answer.len) == 1 && PQflush(link->conn) == 0;
}

static bool
is_opening(const Link *link)
{
	return link->stage != LINK_CLOSED && link->stage != LINK_OPEN;
}

/* Takes a link as far as it gets without waiting. */
static void
continue_opening(Link *link, Moment start)
{
	if (link->stage == LINK_CONNECTING ? !continue_connecting(link) : !continue_handshake(link))
		link_close(link, link_trouble(link));
	else if (is_opening(link) &&
			 has_lasted(start, link_is_fenced(link) ? FENCED_TIMEOUT : node_timeout))
		link_give_up(link);
}

static void
finish_opening(Moment start)
{
	for (;;)
	{
		Dial *dials[MAX_NODES];
		int count = 0;

		foreach_link (link)
		{
			if (is_opening(link))
				continue_opening(link, start);
			if (is_opening(link))
				dials[count++] = link->dial;
		}
		if (count == 0)
			return;
		dials_await(dials, count, Min(FENCED_TIMEOUT, FENCE_CHECK_MS));
	}
}

static void
try_opening(NodeSet nodes, bool autonomous, SlotNeed need)
{
	Moment start = steady_clock();

	PG_TRY();
	{
		foreach_node_id (node, nodes)
			start_opening(find_link(node, autonomous), cluster_get(), need);
		finish_opening(start);
		foreach_node_id (node, nodes)
			find_link(node, autonomous)->checked = true;
	}
	PG_FINALLY();
	{
		foreach_link (link)
			if (is_opening(link))
				link_close(link, "The wait for it was canceled.");
	}
	PG_END_TRY();
}

/* A transaction that has written here has locks, for which those with the slots may be waiting. */
static SlotNeed
present_need(bool brief)
{
	if (brief)
		return NEED_BRIEF;
	foreach_link (link)
		if (link->checked && link->stage == LINK_OPEN)
			return NEED_FURTHER;
	if (is_link_backend() || TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return NEED_FURTHER;
	return NEED_FIRST;
}

/* The last attempt is made even out of turn, so that the link always has the node's own reason. */
static void
open_in_turn(Link *link, SlotNeed need)
{
	PG_ENSURE_ERROR_CLEANUP(slot_queue_leave, BoolGetDatum(false));
	{
		slot_queue_join(link->node, need);
		for (int pause = FIRST_RETRY_MS;; pause = Min(2 * pause, LAST_RETRY_MS))
		{
			Moment next;

			slot_queue_await_turn();
			try_opening(NODE_SET(link->node), link->autonomous, need);
			if (!link->found_no_slot || steady_clock() >= slot_queue_deadline())
				break;

			/* Two logins at the same moment can keep each other from the last slot. */
			next = after_milliseconds(
				(int64) pg_prng_uint64_range(&pg_global_prng_state, pause / 2, pause));
			while (steady_clock() < next)
				pause_for(milliseconds_until(next));
		}
	}
	PG_END_ENSURE_ERROR_CLEANUP(slot_queue_leave, BoolGetDatum(false));
	slot_queue_leave(0, BoolGetDatum(link->stage == LINK_OPEN));
	link->waited_in_vain = link->found_no_slot;
}

/*
 * Nodes with room are dialed together, and the others one by one.  A statement asks several times
 * whether a node can be reached, so a transaction waits only once in vain for each.
 */
static void
open_links(NodeSet nodes, bool autonomous, bool brief)
{
	NodeSet patient = 0;
	NodeSet crowded = 0;

	foreach_node_id (node, nodes)
		if (own_slot_class != SLOT_BACKGROUND && slot_timeout > 0 &&
			!find_link(node, autonomous)->waited_in_vain)
			patient |= NODE_SET(node);
	foreach_node_id (node, patient)
		if (crowding_of(node) != CROWDING_NONE)
			crowded |= NODE_SET(node);

	try_opening(nodes & ~crowded, autonomous, present_need(brief));
	foreach_node_id (node, patient)
		if (node_set_has(crowded, node) || find_link(node, autonomous)->found_no_slot)
			open_in_turn(find_link(node, autonomous), present_need(brief));
}

static void
begin_use(bool autonomous)
{
	/* A second backend on a node would miss the transaction's writes there. */
	if (IsParallelWorker() || (is_link_backend() && !autonomous && !serving_autonomous()))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				IsParallelWorker()
					? errmsg("cannot reach other nodes from a parallel worker")
					: errmsg("cannot reach other nodes from work that was sent to this node"),
				errhint("A function that queries distributed tables must run on the node that the "
						"client is connected to, and must not be marked IMMUTABLE or PARALLEL "
						"SAFE."));
	if (in_use)
		return;
	if (is_link_backend())
		origin = *serve_origin();
	else
		origin = (Origin){cluster_get()->self, MyProcPid, GetCurrentTransactionStartTimestamp()};
	in_use = true;
	upcalls.publish_origin(&origin);
}

/*
 * An idle link may have died, or lead to a server that the catalog no longer means.  This looks
 * once in each transaction, before its first request, when a new link can still take its place.
 */
static void
check_idle_link(Link *link, const Cluster *cluster)
{
	link_wake(link);
	if (link->checked || link->stage != LINK_OPEN)
		return;
	link->checked = true;
	if (cluster->secret == NULL || strcmp(link->secret, cluster->secret) != 0 ||
		strcmp(link->conninfo, cluster->members[link->node].conninfo) != 0)
		link_close(link, "The node's address has changed.");
	else if (link->incarnation != incarnation_at_address(link->node))
		link_close(link, "Another server has taken its address.");
	else
		link_receive(link);

	/* One read brings a backend's last words, but not yet the end of its connection. */
	if (link->stage == LINK_OPEN && link->reason[0] != '\0')
		link_close(link, link->reason);
}

Link *
link_use(int node, bool autonomous, RequestKind kind)
{
	Link *link = links_by_node[autonomous][node];
	const Cluster *cluster;

	if (link != NULL && link->checked && link->stage == LINK_OPEN)
		return link;

	begin_use(autonomous);
	cluster = cluster_get();
	if (!node_set_has(cluster->roster, node))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a node that this statement was to use has left the cluster"),
				errhint("Run the transaction again."));
	link = find_link(node, autonomous);
	check_idle_link(link, cluster);
	if (link->stage == LINK_OPEN)
		return link;

	/*
	 * The node has rolled back what the lost link held.  Over a new link the transaction would go
	 * on, and commit, without those writes and locks.
	 */
	if (link->holds != HOLDS_NOTHING)
		link_raise(link);

	open_links(NODE_SET(node), autonomous, (request_handler(kind)->flags & HANDLER_BRIEF) != 0);
	if (link->stage != LINK_OPEN)
		ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				errmsg("could not connect to node \"%s\"", link->name),
				errdetail_internal("%s", link->reason));
	return link;
}

/*
 * Whether a node that has timed out is silent still.  An attempt to connect is
 * left pending, so that only the first call has to wait, and briefly.
 */
static bool
is_still_silent(Link *link, const Cluster *cluster)
{
	Moment start = steady_clock();
	int patience = 0;

	if (link->retry_after <= start || cluster->secret == NULL)
		return false;
	if (link->probe == NULL)
	{
		link->probe = dial_start_link(link->conninfo, own_slot_class, NEED_FIRST);
		patience = node_timeout / 10;
	}
	while (dial_continue(link->probe) == DIAL_PENDING)
	{
		/* A host that answers may yet turn out to be a standby. */
		long timeout =
			milliseconds_until(start + (dial_is_answered(link->probe) ? FENCED_TIMEOUT : patience));

		if (timeout == 0)
			return true;
		dials_await(&link->probe, 1, timeout);
	}
	return false;
}

NodeSet
members_reachable(NodeSet members)
{
	const Cluster *cluster = cluster_get();
	NodeSet reachable = members & NODE_SET(cluster->self);
	NodeSet others = members & cluster->roster & ~reachable;
	NodeSet closed = 0;

	if (others == 0)
		return reachable;
	if (request_relay.reachable != NULL)
		return reachable | request_relay.reachable(others);
	begin_use(false);
	foreach_node_id (node, others)
	{
		Link *link = find_link(node, false);

		check_idle_link(link, cluster);
		if (link->stage == LINK_CLOSED && link->holds == HOLDS_NOTHING &&
			!is_still_silent(link, cluster))
			closed |= NODE_SET(node);
	}
	if (closed != 0)
		open_links(closed, false, false);

	foreach_node_id (node, others)
		if (find_link(node, false)->stage == LINK_OPEN)
			reachable |= NODE_SET(node);
	return reachable;
}

NodeSet
nodes_reachable(NodeSet nodes)
{
	return members_reachable(nodes & cluster_get()->nodes);
}

NodeSet
nodes_refusing(NodeSet nodes)
{
	NodeSet refusing = 0;

	if (IsParallelWorker() || is_link_backend())
		return 0;
	foreach_node_id (node, nodes & ~nodes_reachable(nodes))
		if (find_link(node, false)->refused)
			refusing |= NODE_SET(node);
	return refusing;
}

int
errdetail_unreachable(NodeSet nodes)
{
	foreach_node_id (node, nodes)
	{
		const Link *link = links_by_node[false][node];

		if (node_set_has(cluster_get()->fenced, node))
			return errdetail("Node \"%s\" is fenced.", cluster_get()->members[node].name);
		if (link != NULL && link->stage == LINK_CLOSED && link->reason[0] != '\0')
			return errdetail("Node \"%s\": %s", link->name, link->reason);
	}
	return 0;
}

const Origin *
links_origin(void)
{
	return in_use ? &origin : NULL;
}

void
links_reset(void)
{
	foreach_link (link)
	{
		/* Such a node would skip the next transaction's requests, or serve them in this one. */
		if (link->failure != NULL || link_is_busy(link))
			link_close(link, "It did not end its transaction.");
		link_clear_failure(link);
		link->checked = link->waited_in_vain = false;
		link->holds = HOLDS_NOTHING;
		link->row_locks = 0;
		link->levels = 0;
	}
	in_use = false;
}
