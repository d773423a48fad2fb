/*
 * channels.c
 *	  Follows which channels this session listens to, as PostgreSQL tells no other process.
 *
 * It does so in every database, since any may join a cluster while the session listens.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "transaction/notify/internal.h"

typedef struct Change
{
	SubTransactionId subtransaction;
	bool listens;
	const char *channel;
} Change;

/* The names, in a memory context of their own. */
typedef struct Channels
{
	MemoryContext context;
	List *names;
} Channels;

static bool has_listened;
static List *changes;

/* What turns_lost() said before this session last called delivery_greet(). */
static uint64 known_lost_turns;

static Channels current;
static Channels next; /* while a transaction with changes commits */

void
channels_note(bool listens, const char *channel)
{
	MemoryContext caller;
	Change *change;

	/* A pooler sends UNLISTEN after every client. */
	has_listened |= listens;
	if (!has_listened)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	change = palloc(sizeof(Change));
	*change = (Change){GetCurrentSubTransactionId(), listens, channel ? pstrdup(channel) : NULL};
	changes = lappend(changes, change);
	MemoryContextSwitchTo(caller);
}

List *
channels_list(void)
{
	return current.names;
}

void
channels_abort_subtransaction(SubTransactionId id)
{
	while (changes != NIL && ((Change *) llast(changes))->subtransaction >= id)
		changes = list_delete_last(changes);
}

static List *
apply_change(List *names, const Change *change)
{
	ListCell *cell;

	if (change->channel == NULL)
		return NIL;
	foreach (cell, names)
		if (strcmp(lfirst(cell), change->channel) == 0)
			return change->listens ? names : list_delete_cell(names, cell);
	return change->listens ? lappend(names, pstrdup(change->channel)) : names;
}

/* The session is a listener to the channels of both lists. */
static void
publish(List *names, List *more_names)
{
	ChannelSet set = {0};
	ListCell *cell;

	foreach (cell, names)
		channel_set_add(&set, lfirst(cell));
	foreach (cell, more_names)
		channel_set_add(&set, lfirst(cell));
	listener_publish(names != NIL || more_names != NIL ? &set : NULL);
}

static NodeSet
greet(void)
{
	uint64 lost_turns = turns_lost();
	NodeSet doubted;

	delivery_finish_work();
	doubted = delivery_greet();
	known_lost_turns = lost_turns;
	return doubted;
}

/*
 * A new listener greets the other nodes before it is published, so that the gaps from before
 * its time do not end it.
 *
 * When a link backend loses its turn, it ends the listeners that are published for the turn's
 * channels.  The sender may still commit after that.
 * So a session that has published a channel too late for that ending must greet again, which
 * puts its LISTEN after that commit.  The count of lost turns is read after publishing, so a
 * loss either finds the channel or shows in the count.
 */
void
channels_pre_commit(void)
{
	MemoryContext caller;
	ListCell *cell;
	bool listens = false;
	bool may_greet;
	NodeSet doubted = 0;

	if (changes == NIL)
		return;
	next.context =
		AllocSetContextCreate(TopMemoryContext, "colocate channels", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(next.context);
	foreach (cell, current.names)
		next.names = lappend(next.names, pstrdup(lfirst(cell)));
	foreach (cell, changes)
	{
		const Change *change = lfirst(cell);

		next.names = apply_change(next.names, change);
		listens |= change->listens;
	}
	MemoryContextSwitchTo(caller);

	may_greet = listens && next.names != NIL && delivery_is_needed();
	if (may_greet && current.names == NIL)
		doubted = greet();
	publish(current.names, next.names);
	if (may_greet && turns_lost() != known_lost_turns)
		doubted |= greet();
	if (doubted != 0)
		listener_doubt(doubted);
}

void
channels_end_transaction(bool committed)
{
	MemoryContext unused = committed ? current.context : next.context;

	changes = NIL;
	if (likely(next.context == NULL))
		return;
	if (committed)
		current = next;
	next = (Channels){0};
	if (unused != NULL)
		MemoryContextDelete(unused);
	publish(current.names, NIL);
}
