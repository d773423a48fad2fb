/*
 * seeds.c
 *	  The servers that are to become a cluster.
 */
#include "postgres.h"

#include "libpq-fe.h"
#include "utils/guc.h"

#include "base/util/node_set.h"
#include "cluster/http/internal.h"

#define SPACE " \t\r\n"

const char *
seed_name(void)
{
	if (http_settings.seed_name[0] != '\0')
		return http_settings.seed_name;
	return cluster_name[0] != '\0' ? cluster_name : "node1";
}

Seed *
seed_find(List *seeds, const char *name)
{
	ListCell *cell;

	foreach (cell, seeds)
		if (strcmp(((Seed *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

/*
 * A password with a bare @ or / would be taken for a part of the host, the port
 * or the database, and so be shown in errors.  Both leave an @ where none belongs.
 */
static bool
is_sound_uri(const char *uri)
{
	const char *authority = strstr(uri, "://");
	const char *at = strrchr(uri, '@');
	PQconninfoOption *options;

	if (authority == NULL || (at != NULL && strpbrk(authority + strlen("://"), "@/") != at))
		return false;
	options = PQconninfoParse(uri, NULL);
	PQconninfoFree(options);
	return options != NULL;
}

/* No error repeats the text, for the sake of its password. */
static Seed *
read_seed(char *text, int number)
{
	size_t name_length = strcspn(text, "=:@");
	Seed *seed = palloc0(sizeof(Seed));

	if (name_length == 0 || name_length >= NAMEDATALEN || text[name_length] != '=' ||
		!is_sound_uri(text + name_length + 1))
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("entry %d of colocate.seed_nodes is not of the form "
					   "name=postgresql://user:password@host:port",
					   number),
				errhint("Percent-encode spaces, commas and other punctuation in a password."));
	seed->name = pnstrdup(text, name_length);
	seed->conninfo = text + name_length + 1;
	return seed;
}

static int
compare_seeds(const ListCell *a, const ListCell *b)
{
	return strcmp(((Seed *) lfirst(a))->name, ((Seed *) lfirst(b))->name);
}

static List *
read_seeds(void)
{
	const char *text = http_settings.seed_nodes;
	List *seeds = NIL;

	while (*(text += strspn(text, "," SPACE)) != '\0')
	{
		size_t length = strcspn(text, "," SPACE);
		Seed *seed = read_seed(pnstrdup(text, length), list_length(seeds) + 1);

		if (seed_find(seeds, seed->name) != NULL)
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("colocate.seed_nodes names node \"%s\" twice", seed->name));
		if (list_length(seeds) == MAX_NODES)
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("colocate.seed_nodes names more than %d nodes", MAX_NODES));
		seeds = lappend(seeds, seed);
		text += length;
	}
	list_sort(seeds, compare_seeds);
	return seeds;
}

/* A connection that fails holds nothing but memory, so this needs no subtransaction. */
static void
try_to_connect(Seed *seed)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		seed->connection = connection_open(seed->name, seed->conninfo);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (geterrcode() != ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION)
			PG_RE_THROW();
		seed->obstacle = CopyErrorData()->detail;
		FlushErrorState();
	}
	PG_END_TRY();
}

List *
seeds_connect(void)
{
	List *seeds = read_seeds();
	ListCell *cell;

	foreach (cell, seeds)
		try_to_connect(lfirst(cell));
	return seeds;
}
