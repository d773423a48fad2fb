/*
 * link_idle.c
 *	  Gives up the links that a session is not using, and so their slots on other nodes.
 *
 * Between transactions a link backend has nothing that a new one could not get again.  Settings and
 * plans are sent anew, and the session's own backend has its held cursors, advisory locks and
 * channels.  The exception is one that has run a job, which may have left anything there: a value
 * for currval(), a seed, a language's variables.  We cannot see all of that, and the next job would
 * silently go on without it, so such a link is never given up.
 *
 * Only the session's end gives a link up.  If the node did, a request could be on its way, and its
 * sender would not know whether it had run.  But an idle backend runs no code of ours, except in a
 * signal handler.  So a timer's handler shuts down the socket, which ends the link backend
 * once that has read all that was sent, and the rest is cleaned up at the link's next use.
 *
 * The handler touches only a link that is *resting*, and link_wake() ends that before any request.
 * Both run in the same thread, so the handler comes wholly before that store, and link_wake() then
 * finds "hung_up" and has a new link opened, or wholly after it, and does nothing.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "network/link/internal.h"

/* How long a link may rest while its node is short of slots. */
#define TIGHT_REST_MS 1000
#define FULL_REST_MS 50

/* The longer a link has rested, the more seldom the timer looks at it. */
#define LONGEST_TICK_MS 500

static int link_idle_timeout = 10000;

static bool has_timer;
static TimeoutId timer;

static bool
has_rested_enough(const Link *link, int64 rested)
{
	Crowding crowding = crowding_of(link->node);

	return (link_idle_timeout > 0 && rested >= link_idle_timeout) ||
		   (crowding == CROWDING_TIGHT && rested >= TIGHT_REST_MS) ||
		   (crowding == CROWDING_FULL && rested >= FULL_REST_MS);
}

/*
 * Runs in the handler of SIGALRM.  That calls it only while nothing else is changing the list of
 * timers, and after taking this one off the list, so it may set itself again.
 */
static void
hang_up_rested_links(void)
{
	int64 tick = NEVER;

	foreach_link (link)
	{
		int64 rested;

		if (!link->resting || link->hung_up)
			continue;
		rested = steady_clock() - link->resting_since;
		if (has_rested_enough(link, rested))
		{
			link->hung_up = true;
			(void) shutdown(link->socket, SHUT_WR);
		}
		else
			tick = Min(tick, Min(Max(rested / 2, FULL_REST_MS), LONGEST_TICK_MS));
	}
	if (tick != NEVER)
		enable_timeout_after(timer, (int) tick);
}

void
links_watch_resting(void)
{
	bool any = false;

	foreach_link (link)
		any |= link->resting && !link->hung_up;
	if (!any || proc_exit_inprogress)
		return;
	if (!has_timer)
		timer = RegisterTimeout(USER_TIMEOUT, hang_up_rested_links);
	has_timer = true;
	if (!get_timeout_active(timer))
		enable_timeout_after(timer, FULL_REST_MS);
}

/*
 * A link backend that finds its link closed in the middle of a request exits, and if that request
 * was to deliver notifications, the node's listeners are ended.  Hence "dismissed_busy".
 */
void
link_rest(Link *link)
{
	if (link->resting || link->stage != LINK_OPEN || own_slot_class == SLOT_BACKGROUND ||
		link->holds != HOLDS_NOTHING || link->failure != NULL || link_is_busy(link) ||
		link->unsent > 0 || link->dismissed_busy || link->has_run_job)
		return;
	link->checked = false;
	if (link->slot_wanted)
	{
		link_close(link, "Its slot was wanted.");
		return;
	}
	link->socket = PQsocket(link->conn);
	link->resting_since = steady_clock();
	link->resting = true;
}

void
link_wake(Link *link)
{
	link->resting = false;
	if (link->hung_up && link->stage == LINK_OPEN)
		link_close(link, "It was idle.");
}

void
links_rest(void)
{
	/* A statement that commits on its way, as VACUUM does, keeps its backends until it ends. */
	if (ActivePortal == NULL)
		foreach_link (link)
			link_rest(link);
	links_watch_resting();
}

void
link_idle_init(void)
{
	DefineCustomIntVariable(
		"colocate.link_idle_timeout",
		"How long a session keeps a connection to another node without using it.",
		"Zero keeps it until that node is short of connection slots.", &link_idle_timeout,
		link_idle_timeout, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
}
