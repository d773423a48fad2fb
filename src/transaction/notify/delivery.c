/*
 * delivery.c
 *	  Brings a transaction's notifications to the listeners of every node.
 *
 * Before it commits, the sender announces them to every unfenced node.  There its link backend
 * keeps them, and takes a place in the order of delivery (a turn; see listeners.c).  When the
 * commit is final and visible everywhere, the sender tells each of those backends, which puts
 * them into its server's queue.  A node that cannot be told learns so later (gaps.c).
 *
 * Every node is told, whether it has listeners or not, because a session there can begin to
 * listen at any moment before the commit.
 *
 * docs/protocols.md has the argument for the whole.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/internal.h"

#define HUNG_CHECK_MS 100

/* The first byte of a REQUEST_TURN. */
typedef enum TurnMessage
{
	TURN_RAISED, /* the final number follows */
	TURN_ENDED	 /* a CommitOutcome follows */
} TurnMessage;

/* What the current transaction delivers on this node if it commits, and under which pid. */
static List *to_deliver;
static int sender_pid;

/* In the sender: this node, the nodes that have the announcement, and those that do not. */
static int self;
static NodeSet recipients;
static NodeSet left_out;

/* In a link backend, from an announcement until its outcome is known. */
static MemoryContext announced_context;
static List *announced;
static int announced_pid;

bool
delivery_is_needed(void)
{
	return catalog_ready() &&
		   (node_set_size(cluster_get()->roster) > 1 || cluster_get()->removed) &&
		   impostor_reason() == NULL;
}

static ChannelSet
channels_of(List *notifications)
{
	ChannelSet channels = {0};
	ListCell *cell;

	foreach (cell, notifications)
		channel_set_add(&channels, ((Notification *) lfirst(cell))->channel);
	return channels;
}

/* The sender */

#define foreach_link_to(link, nodes)                                                               \
	foreach_link (link)                                                                            \
		if (!link->autonomous && node_set_has(nodes, link->node))

static bool
any_is_busy(NodeSet nodes)
{
	foreach_link_to (link, nodes)
		if (link_is_busy(link))
			return true;
	return false;
}

void
delivery_finish_work(void)
{
	foreach_link (link)
		if (link->holds >= HOLDS_LOCKS)
			link_ask_for_answer(link);
	foreach_link (link)
		if (link->holds >= HOLDS_LOCKS)
			link_finish_work(link);
	links_stop_reads();
}

/* The other unfenced nodes that can be reached.  Those given up are not tried, unless in use. */
static NodeSet
reachable_peers(NodeSet given_up)
{
	NodeSet peers = cluster_get()->nodes & ~NODE_SET(cluster_get()->self);

	foreach_link_to (link, given_up)
		if (link->holds != HOLDS_NOTHING)
			given_up &= ~NODE_SET(link->node);
	return nodes_reachable(peers & ~given_up);
}

static StringInfo
outcome_body(CommitOutcome outcome)
{
	static char buffer[3];
	static StringInfoData body = {.data = buffer, .maxlen = sizeof(buffer)};

	resetStringInfo(&body);
	pq_sendbyte(&body, TURN_ENDED);
	pq_sendbyte(&body, outcome);
	return &body;
}

/* Nobody needs to wait for the answer to a rollback. */
static void
send_outcome(NodeSet nodes, CommitOutcome outcome)
{
	StringInfo body = outcome_body(outcome);

	foreach_link_to (link, nodes)
	{
		/*
		 * An unanswered announcement may yet fail.  The node then skips requests until a
		 * rollback or a release (serve_request()), and would skip the next announcement.
		 */
		if (link_is_busy(link) && link->holds == HOLDS_NOTHING)
			link_dismiss(link, REQUEST_RELEASE, NULL);
		(outcome == COMMIT_UNDONE ? link_dismiss : link_control)(link, REQUEST_TURN, body);
	}
	requests_flush();
}

/* A node that is lost fails the transaction only if that has work there. */
static void
await_answers(void)
{
	while (any_is_busy(recipients))
	{
		CHECK_FOR_INTERRUPTS();
		links_await();
	}
	foreach_link_to (link, recipients)
	{
		if (link->failure != NULL || (link->stage != LINK_OPEN && link->holds >= HOLDS_LOCKS))
			link_raise(link);
		if (link->stage != LINK_OPEN)
			recipients &= ~NODE_SET(link->node);
	}
}

/*
 * Stops waiting for nodes that the heartbeat process finds hung, which it does long before a link
 * times out.  The link stays open with a withdrawal queued behind the announcement, so that the
 * node ends its turn if it wakes up.
 */
static void
drop_hung_nodes(Request *requests[MAX_NODES])
{
	Moment start = steady_clock();

	while (any_is_busy(recipients) && !has_lasted(start, node_timeout / 2))
	{
		NodeSet given_up;

		CHECK_FOR_INTERRUPTS();
		links_poll(HUNG_CHECK_MS);
		given_up = has_lasted(start, HUNG_CHECK_MS) ? nodes_given_up(self) : 0;
		foreach_link_to (link, recipients & given_up)
		{
			if (!link_is_busy(link) || link->holds != HOLDS_NOTHING)
				continue;
			request_discard(requests[link->node]);
			send_outcome(NODE_SET(link->node), COMMIT_UNDONE);
			recipients &= ~NODE_SET(link->node);
		}
	}
}

/* Fills in the numbers that are proposed by the nodes that answer. */
static void
announce_to(NodeSet nodes, List *notifications, uint64 proposals[MAX_NODES])
{
	StringInfo body = makeStringInfo();
	Request *requests[MAX_NODES];
	ListCell *cell;

	pq_sendbyte(body, 0); /* the receiver */
	pq_sendbyte(body, self);
	pq_sendint32(body, MyProcPid);
	gaps_write(body, self);
	foreach (cell, notifications)
	{
		string_write(body, ((Notification *) lfirst(cell))->channel);
		string_write(body, ((Notification *) lfirst(cell))->payload);
	}
	foreach_node_id (node, nodes)
	{
		body->data[0] = (char) node;
		requests[node] = request_send_control(node, REQUEST_ANNOUNCE, body);
		recipients |= NODE_SET(node);
	}
	destroy_string(body);

	drop_hung_nodes(requests);
	await_answers();
	foreach_node_id (node, recipients)
		proposals[node] = pq_getmsgint64(request_wait(requests[node]));
}

/*
 * Every node must have the final number before the commit.  Otherwise a transaction that has
 * seen this one's rows could be given a lower number, and be heard first.  Unless senders
 * overlap, all nodes propose the same number and this takes no message.
 */
static void
agree_on_turn(const uint64 proposals[MAX_NODES])
{
	StringInfo body = makeStringInfo();
	uint64 highest = proposals[self];

	foreach_node_id (node, recipients)
		highest = Max(highest, proposals[node]);
	if (proposals[self] < highest)
		turn_raise(highest);

	pq_sendbyte(body, TURN_RAISED);
	pq_sendint64(body, highest);
	foreach_link_to (link, recipients)
		if (proposals[link->node] < highest)
			link_control(link, REQUEST_TURN, body);
	await_answers();
}

void
delivery_announce(List *notifications)
{
	ChannelSet channels = channels_of(notifications);
	uint64 proposals[MAX_NODES];
	NodeSet peers;

	Assert(notifications != NIL && to_deliver == NIL && recipients == 0 && left_out == 0);

	/* The others may have fenced a node that does not serve, and expect nothing from it. */
	standing_check();
	queue_check_room(notifications);

	/*
	 * The queue's entries need a transaction id.  Having one also makes this node the one that
	 * decides the commit, so that it always knows the outcome.
	 */
	(void) GetTopTransactionId();
	commit_declare_notifications();

	/* Other senders would wait for the turn while this one waits for a connection slot. */
	self = cluster_get()->self;
	(void) reachable_peers(nodes_given_up(self));

	/*
	 * The turn is taken before the members are read.  A node may join or return just now, and a
	 * session there begin to listen.  Its handle_greeting() here either finds this turn and waits
	 * for the commit, or came before it, and AcceptInvalidationMessages() then shows the node.
	 */
	proposals[self] = turn_take(&channels, (Sender){self, MyProcPid}, true);
	to_deliver = notifications;
	sender_pid = MyProcPid;
	AcceptInvalidationMessages();
	peers = cluster_get()->nodes & ~NODE_SET(self);

	announce_to(reachable_peers(nodes_given_up(self)), notifications, proposals);
	agree_on_turn(proposals);
	if ((peers & ~recipients) != 0)
		gaps_begin(self, peers & ~recipients);
	left_out = peers & ~recipients;
}

/*
 * The outcome goes ahead of the rollback.  links_roll_back() closes a link that is slow, and its
 * node would then end its listeners for not knowing the outcome.  A node whose work has failed
 * skips this message, and is told again by delivery_conclude().
 */
void
delivery_withdraw(void)
{
	if (likely(recipients == 0))
		return;
	foreach_link_to (link, recipients)
		if (link->holds != HOLDS_NOTHING)
			link_control(link, REQUEST_TURN, outcome_body(COMMIT_UNDONE));
}

/*
 * As on one server, the notifications are in the listeners' queues when the client is
 * answered.  A node whose link is lost meanwhile has the turn, and ends its listeners.
 */
static void
await_deliveries(void)
{
	while (any_is_busy(recipients) && !QueryCancelPending && !ProcDiePending)
		links_await();
	foreach_link_to (link, recipients)
		if (link_is_busy(link))
			link_dismiss(link, REQUEST_SYNC, NULL);
}

void
delivery_conclude(CommitOutcome outcome)
{
	if (likely(to_deliver == NIL))
		return;

	/* No interrupt may raise an error here.  PostgreSQL holds them while a transaction ends. */
	Assert(InterruptHoldoffCount > 0);
	Assert((recipients & left_out) == 0);

	if (outcome == COMMIT_DONE)
		fault_point("before-delivery");
	if (left_out != 0)
		gaps_end(self, left_out);
	send_outcome(recipients, outcome);

	if (outcome == COMMIT_DONE)
		turn_end(turn_await() && queue_append(to_deliver, sender_pid));
	else
		turn_end(outcome == COMMIT_UNDONE);
	if (outcome != COMMIT_UNDONE)
		await_deliveries();

	/* A new listener waits for this, so that the commit and its gaps come before the LISTEN. */
	if (!delivering_for_peer())
		sender_finish();
	to_deliver = NIL;
	recipients = left_out = 0;
}

/* The other nodes */

static void
handle_announcement(StringInfo body, StringInfo reply)
{
	int receiver = pq_getmsgbyte(body);
	int sender = pq_getmsgbyte(body);
	MemoryContext caller;
	ChannelSet channels;
	List *notifications = NIL;

	announced_pid = (int) pq_getmsgint(body, 4);
	gaps_read(body, receiver);

	if (announced_context == NULL)
		announced_context =
			AllocSetContextCreate(TopMemoryContext, "colocate announcement", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(announced_context);
	caller = MemoryContextSwitchTo(announced_context);
	while (body->cursor < body->len)
	{
		Notification *notification = palloc0(sizeof(Notification));

		notification->channel = pstrdup(string_read(body));
		notification->payload = pstrdup(string_read(body));
		notifications = lappend(notifications, notification);
	}
	MemoryContextSwitchTo(caller);

	queue_check_room(notifications);
	channels = channels_of(notifications);
	pq_sendint64(reply, turn_take(&channels, (Sender){sender, announced_pid}, false));
	announced = notifications;
}

/*
 * Commits an empty transaction, whose end calls delivery_conclude().
 *
 * Drivers ignore a notification that has their own session's pid, and the pid of a sender on
 * another machine may be just that.  This backend's pid is shown instead.
 */
static void
deliver_announced(void)
{
	StartTransactionCommand();
	(void) GetTopTransactionId();
	to_deliver = announced;
	sender_pid = is_listener(announced_pid) ? MyProcPid : announced_pid;
	CommitTransactionCommand();
}

bool
delivering_for_peer(void)
{
	return to_deliver != NIL && to_deliver == announced;
}

/*
 * An error must not go back to the sender, which has committed and may have gone.  It ends this
 * backend instead, and the exit abandons the turn and so ends the listeners.
 */
static void
conclude_announced(CommitOutcome outcome)
{
	if (announced == NIL)
	{
		/* The announcement was lost with an earlier link, which the commit has replaced. */
		if (outcome != COMMIT_UNDONE)
			listeners_end(MISS_UNFINISHED);
		return;
	}
	HOLD_INTERRUPTS();
	ExitOnAnyError = true;
	if (outcome == COMMIT_DONE)
		deliver_announced();
	else
		turn_end(outcome == COMMIT_UNDONE);
	announced = NIL;
	MemoryContextReset(announced_context);
	ExitOnAnyError = false;
	RESUME_INTERRUPTS();
}

static void
handle_turn(StringInfo body, StringInfo reply)
{
	if (pq_getmsgbyte(body) == TURN_RAISED)
		turn_raise(pq_getmsgint64(body));
	else
		conclude_announced(pq_getmsgbyte(body));
}

/*
 * Called before and after recovery commits a branch that notified.  Neither the notifications
 * nor their channels are known any more, so all listeners of those nodes are ended.
 */
void
delivery_note_unheard_commit(NodeSet nodes, bool done)
{
	int node = cluster_get()->self;
	NodeSet others = nodes & ~NODE_SET(node);

	if (others != 0)
		(done ? gaps_end : gaps_begin)(node, others);
	if (done)
		listeners_end(MISS_UNFINISHED);
}

/* A new listener */

/*
 * A sender that is committing here may have left the caller's node out, because that was down,
 * fenced or no member yet, or may have lost its link there.  Waiting for it puts its commit
 * before the caller's LISTEN.  A sender that takes its turn later finds the node among the
 * members, and noted as alive.
 */
static void
handle_greeting(StringInfo body, StringInfo reply)
{
	gaps_note_alive(cluster_get()->self, serve_origin()->node);
	pq_sendbyte(reply, senders_await());
	gaps_write(reply, cluster_get()->self);
}

/* If a node cannot be asked now, its gaps end the session later, though they may be older. */
NodeSet
delivery_greet(void)
{
	Request *requests[MAX_NODES];
	Greeting greeting;
	NodeSet peers;
	NodeSet answered = 0;
	Peers news;
	int own;

	standing_check();
	own = cluster_get()->self;
	greeting = (Greeting){cluster_get()->members[own].term, turns_lost()};
	news = standing_get().peers;
	peers = reachable_peers(news.silent & ~news.heard);
	foreach_node_id (node, peers)
		requests[node] = request_send(node, REQUEST_GREET, EFFECT_READS, NULL);
	foreach_node_id (node, peers)
	{
		StringInfo reply = request_try_wait(requests[node]);

		if (reply == NULL)
			continue;

		/* A node that has given up waiting for one of its senders vouches for nothing. */
		if (pq_getmsgbyte(reply))
			answered |= NODE_SET(node);
		gaps_read(reply, own);
	}
	links_stop_reads();
	return gaps_note_greeting(own, greeting, answered,
							  cluster_get()->nodes & ~answered & ~NODE_SET(own));
}

void
delivery_init(void)
{
	request_register_special(REQUEST_ANNOUNCE, handle_announcement, HANDLER_CONTROL);
	request_register_special(REQUEST_TURN, handle_turn, HANDLER_CONTROL);
	request_register_special(REQUEST_GREET, handle_greeting,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
}
