/*
 * notifications.c
 *	  The notifications of the current transaction, until it ends.
 *
 * Each savepoint has a list of its own, since a notification from another node
 * can arrive when the session has gone on into a later savepoint.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "transaction/notify/internal.h"

/* A List of Notifications for each level, from the top one. */
static List *levels;

/* Pointers to them.  A row trigger may well send the same one a million times. */
static HTAB *known;

static uint32
hash_string(const char *string)
{
	return hash_bytes((const unsigned char *) string, (int) strlen(string));
}

static uint32
hash_notification(const void *key, Size size)
{
	const Notification *notification = *(Notification *const *) key;

	return hash_combine(hash_string(notification->channel), hash_string(notification->payload));
}

static int
compare_notifications(const void *left, const void *right, Size size)
{
	const Notification *a = *(Notification *const *) left;
	const Notification *b = *(Notification *const *) right;

	return strcmp(a->channel, b->channel) != 0 || strcmp(a->payload, b->payload) != 0;
}

static HTAB *
create_table(void)
{
	HASHCTL options = {.keysize = sizeof(Notification *),
					   .entrysize = sizeof(Notification *),
					   .hash = hash_notification,
					   .match = compare_notifications,
					   .hcxt = TopTransactionContext};

	return hash_create("colocate notifications", 16, &options,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

/*
 * A duplicate in a later savepoint does not count, as it may be taken back.  Should both
 * stay, PostgreSQL folds them when they enter its queue.
 */
void
notifications_add(int level, const char *channel, const char *payload)
{
	Notification *notification = &(Notification){level, channel, payload};
	Notification **duplicate;
	MemoryContext caller;
	ListCell *list;

	if (known == NULL)
		known = create_table();
	duplicate = hash_search(known, &notification, HASH_FIND, NULL);
	if (duplicate != NULL && (*duplicate)->level <= level)
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	notification = palloc(sizeof(Notification));
	*notification = (Notification){level, pstrdup(channel), pstrdup(payload)};
	while (list_length(levels) < level)
		levels = lappend(levels, NIL);
	list = list_nth_cell(levels, level - 1);
	lfirst(list) = lappend(lfirst(list), notification);
	MemoryContextSwitchTo(caller);

	*(Notification **) hash_search(known, &notification, HASH_ENTER, NULL) = notification;
}

static void
drop_notification(Notification *notification)
{
	Notification **entry = hash_search(known, &notification, HASH_FIND, NULL);

	if (entry != NULL && *entry == notification)
		hash_search(known, &notification, HASH_REMOVE, NULL);
	pfree(unconstify(char *, notification->channel));
	pfree(unconstify(char *, notification->payload));
	pfree(notification);
}

void
notifications_end_level(int level, bool committed)
{
	List *ended;
	ListCell *cell;

	if (list_length(levels) < level)
		return;
	Assert(level > 1 && list_length(levels) == level);
	ended = llast(levels);
	levels = list_delete_last(levels);

	foreach (cell, ended)
		if (committed)
			((Notification *) lfirst(cell))->level = level - 1;
		else
			drop_notification(lfirst(cell));
	if (committed)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		llast(levels) = list_concat(llast(levels), ended);
		MemoryContextSwitchTo(caller);
	}
	list_free(ended);
}

bool
notifications_exist(void)
{
	return known != NULL && hash_get_num_entries(known) > 0;
}

List *
notifications_take(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	List *all = NIL;
	ListCell *cell;

	foreach (cell, levels)
		all = list_concat(all, lfirst(cell));
	MemoryContextSwitchTo(caller);
	hash_destroy(known);
	notifications_forget();
	return all;
}

void
notifications_forget(void)
{
	levels = NIL;
	known = NULL;
}
