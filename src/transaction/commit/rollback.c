/*
 * rollback.c
 *	  Stops and undoes work on other nodes.
 *
 * A rollback queues behind whatever the link backend is doing, so if it is not answered soon, that
 * work is canceled.  A cancel hits one request and may miss, so it is repeated.
 *
 * A cancel must not hit a request that we send after the rollback.  It cannot:
 * processCancelRequest() signals the backend before the cancel's connection is closed, dial_knock()
 * waits for that, and a link backend forgets a signal that comes between requests.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"

#define FIRST_CANCEL_MS 20
#define NEXT_CANCEL_MS 100

/* Closing a link rolls back its whole transaction just as well. */
#define TOP_LEVEL_PATIENCE_MS 1000

static bool
is_rolling_back(const Link *link)
{
	return link->stage == LINK_OPEN && link->answered < link->rolled_back;
}

static bool
any_rolling_back(void)
{
	foreach_link (link)
		if (is_rolling_back(link))
			return true;
	return false;
}

static void
send_rollback(Link *link, int level)
{
	/* A node that has only read holds nothing that anyone waits for, so no answer is needed. */
	bool unnoticed = level == 1 && link->holds <= HOLDS_READS && !link_is_busy(link);
	char buffer[2 * sizeof(int32)];
	StringInfoData body = {.data = buffer, .maxlen = sizeof(buffer)};

	pq_sendint32(&body, level);
	if (unnoticed)
	{
		link_clear_failure(link);
		link_dismiss(link, REQUEST_ROLLBACK, &body);
	}
	else
		link_control(link, REQUEST_ROLLBACK, &body);
}

static void
cancel_work(long timeout)
{
	foreach_link (link)
		if (is_rolling_back(link) && link->answered + 1 < link->rolled_back &&
			!dial_knock(link->conn, &link->cancel_packet, timeout, NULL, NULL))
			link_close(link, "It did not answer a request to cancel.");
}

static void
await_rollbacks(int patience)
{
	Moment deadline = after_milliseconds(patience);
	Moment next_cancel = after_milliseconds(FIRST_CANCEL_MS);

	while (any_rolling_back())
	{
		Moment now = steady_clock();

		if (now >= deadline)
			break;
		if (now < next_cancel)
			links_poll(milliseconds_until(next_cancel));
		else
		{
			cancel_work(milliseconds_until(deadline));
			next_cancel = after_milliseconds(NEXT_CANCEL_MS);
		}
	}
}

static bool
is_chosen(const Link *link, int level, NodeSet nodes, bool with_autonomous)
{
	return link->levels >= level && node_set_has(nodes, link->node) &&
		   (with_autonomous || !link->autonomous);
}

static void
roll_back(int level, NodeSet nodes, bool with_autonomous)
{
	foreach_link (link)
		if (is_chosen(link, level, nodes, with_autonomous) && link->stage == LINK_OPEN &&
			(link->holds != HOLDS_NOTHING || link->failure != NULL || link_is_busy(link)))
			send_rollback(link, level);

	await_rollbacks(level == 1 ? Min(node_timeout, TOP_LEVEL_PATIENCE_MS) : node_timeout);

	foreach_link (link)
		if (is_chosen(link, level, nodes, with_autonomous))
		{
			if (is_rolling_back(link) || link->failure != NULL)
				link_close(link, "It did not roll back within colocate.node_timeout.");
			link_clear_failure(link);
			link->levels = level - 1;
		}
}

void
links_roll_back(int level)
{
	roll_back(level, ~(NodeSet) 0, true);
}

void
links_stop_reads(void)
{
	NodeSet nodes = 0;

	foreach_link (link)
		if (!link->autonomous && link->holds <= HOLDS_READS &&
			(link_is_busy(link) || link->failure != NULL || link->stage != LINK_OPEN))
			nodes |= NODE_SET(link->node);
	roll_back(1, nodes, false);
	foreach_link (link)
		if (!link->autonomous && node_set_has(nodes, link->node))
			link->holds = HOLDS_NOTHING;
}
