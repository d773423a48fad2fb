/*
 * formation.c
 *	  Forms a cluster of the seed nodes.
 *
 * This is a client of every seed, this server among them, and calls the functions
 * that an administrator would.  The servers get their credentials one by one, but
 * join in one transaction, and only that gives them the cluster's UUID.  Credentials
 * without it are taken back after a failure or, after a crash, by the next attempt.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"

#include "catalog/catalog_cache.h"
#include "http/formation.h"
#include "http/init_request.h"
#include "http/node.h"
#include "http/seeds.h"

/* Passwords stay out of the seeds' logs. */
#define SESSION_SETUP                                                                              \
	"SET search_path = pg_catalog, pg_temp; SET lock_timeout = '30s'; "                            \
	"SET log_parameter_max_length = 0; SET log_parameter_max_length_on_error = 0; "                \
	"SET debug_print_plan = off; SET default_transaction_isolation = 'read committed'"

/* It is taken on each seed, so it must not span them.  The keys spell "colo" and "init". */
#define TAKE_TURN                                                                                  \
	"SET colocate.local_advisory_locks = on; SELECT pg_advisory_lock(1668246639, 1768843636); "    \
	"RESET colocate.local_advisory_locks"

static char *
names_argument(List *names)
{
	Datum *elements = palloc(list_length(names) * sizeof(Datum));
	ListCell *cell;

	foreach (cell, names)
		elements[foreach_current_index(cell)] = CStringGetTextDatum(lfirst(cell));
	return OidOutputFunctionCall(
		F_ARRAY_OUT, PointerGetDatum(construct_array(elements, list_length(names), TEXTOID, -1,
													 false, TYPALIGN_INT)));
}

/* A cluster that was formed with SQL has stored no lists, so any members will do. */
void
answer_repeated_init(const StringInfoData *body, Response *response)
{
	const Cluster *cluster;
	List *members = NIL;
	InitRequest request;
	List *differing;

	if (!cluster_is_formed())
		return;
	cluster = cluster_get();
	foreach_node_id (node, cluster->roster)
		members = lappend(members, cluster->members[node].name);
	request = init_request_read(body, members, response);

	differing = command_run(NODE_SET(cluster->self), EFFECT_READS,
							"SELECT FROM colocate.cluster "
							"WHERE name <> $1 OR ms_nodes <> $2::text[] OR cmg_nodes <> $3::text[]",
							3,
							(const char *[]){request.cluster_name, names_argument(request.ms_nodes),
											 names_argument(request.cmg_nodes)});
	if (differing != NIL)
	{
		response->error_status = HTTP_INTERNAL_ERROR;
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			strcmp(cluster->name, request.cluster_name) == 0
				? errmsg("the cluster is already initialized, with other lists of nodes")
				: errmsg("the cluster is already initialized, with the name \"%s\"", cluster->name),
			errhint("See /management/v1/cluster/state."));
	}
	response->status = HTTP_OK;
}

static bool
has_rows(const Seed *seed, const char *query)
{
	return connection_run(seed->connection, query, 0, NULL) != NIL;
}

static bool
has_extension(const Seed *seed)
{
	return has_rows(seed, "SELECT FROM pg_extension WHERE extname = 'colocate'");
}

/* In order of name, so that two attempts cannot deadlock.  The locks end with the connections. */
static void
take_turn(List *seeds)
{
	ListCell *cell;

	foreach (cell, seeds)
	{
		const Seed *seed = lfirst(cell);

		if (seed->connection == NULL)
			ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
					errmsg("could not connect to node \"%s\"", seed->name),
					errdetail_internal("%s", seed->obstacle),
					errhint("Start it, or take it out of colocate.seed_nodes."));
		if (!has_rows(seed, "SELECT WHERE pg_catalog.current_setting('is_superuser')::boolean"))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("the user of seed \"%s\" is not a superuser", seed->name),
					errhint("Change that entry of colocate.seed_nodes."));
		connection_run(seed->connection, SESSION_SETUP "; " TAKE_TURN, 0, NULL);
	}
}

/* Otherwise a cluster might be formed that this API does not see. */
static void
check_is_here(const Seed *self)
{
	const CommandRow *row =
		linitial(connection_run(self->connection, "SELECT pg_backend_pid()", 0, NULL));
	const PGPROC *backend = BackendPidGetProc(pg_strtoint32(row->values[0]));

	if (backend == NULL || backend->databaseId != MyDatabaseId)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("seed \"%s\" is not this server's colocate.http_database", self->name),
				errhint("Check colocate.seed_name, and that entry of colocate.seed_nodes."));
}

static void
refuse_members(List *seeds, Response *response)
{
	ListCell *cell;

	foreach (cell, seeds)
	{
		const Seed *seed = lfirst(cell);

		if (!has_extension(seed) ||
			!has_rows(seed, "SELECT FROM colocate.cluster WHERE uuid NOTNULL"))
			continue;
		response->error_status = HTTP_CONFLICT;
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" already belongs to a cluster", seed->name),
				errhint("Add this server to that one with colocate.add_node(), or change "
						"colocate.seed_nodes."));
	}
}

static void
unenlist(const Seed *seed)
{
	if (has_extension(seed))
		connection_run(seed->connection, "SELECT colocate.unenlist()", 0, NULL);
}

static void
join_seeds(List *seeds, const Seed *self, const InitRequest *request)
{
	Connection *here = self->connection;
	ListCell *cell;

	connection_run(here, "CREATE EXTENSION IF NOT EXISTS colocate", 0, NULL);

	/* The others may have to ask this node about the outcome, so its role is committed first. */
	connection_run(here, "BEGIN", 0, NULL);
	connection_run(here, "SELECT colocate.init_cluster($1, $2, $3)", 3,
				   (const char *[]){request->cluster_name, self->name, self->conninfo});
	connection_run(here, "UPDATE colocate.cluster SET uuid = NULL; COMMIT", 0, NULL);

	connection_run(here, "BEGIN", 0, NULL);
	connection_run(
		here,
		"UPDATE colocate.cluster SET (uuid, ms_nodes, cmg_nodes) = "
		"(gen_random_uuid(), $1::text[], $2::text[])",
		2, (const char *[]){names_argument(request->ms_nodes), names_argument(request->cmg_nodes)});
	foreach (cell, seeds)
	{
		const Seed *seed = lfirst(cell);

		if (seed != self)
			connection_run(here, "SELECT colocate.add_node($1, $2)", 2,
						   (const char *[]){seed->name, seed->conninfo});
	}
	connection_run(here, "COMMIT", 0, NULL);
}

/* Called in PG_CATCH.  Only connections are used, so this needs no subtransaction. */
static ErrorData *
catch_error(MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	return error;
}

/* A server that cannot be cleared now will be by the next attempt. */
static void
back_out(const Seed *seed, bool in_transaction)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		if (in_transaction)
			connection_run(seed->connection, "ROLLBACK", 0, NULL);
		unenlist(seed);
	}
	PG_CATCH();
	{
		ErrorData *error = catch_error(context);

		error->elevel = LOG;
		ThrowErrorData(error);
	}
	PG_END_TRY();
}

static void
form_cluster(List *seeds, const Seed *self, const InitRequest *request)
{
	MemoryContext context = CurrentMemoryContext;
	ListCell *cell;

	foreach (cell, seeds)
		unenlist(lfirst(cell));
	PG_TRY();
	{
		join_seeds(seeds, self, request);
	}
	PG_CATCH();
	{
		ErrorData *error = catch_error(context);

		back_out(self, true);
		foreach (cell, list_delete_ptr(seeds, unconstify(Seed *, self)))
			back_out(lfirst(cell), false);
		ReThrowError(error);
	}
	PG_END_TRY();
	ereport(LOG, errmsg("the management API has formed cluster \"%s\"", request->cluster_name));
}

void
answer_init(const StringInfoData *body, Response *response)
{
	List *reachable = list_make1(pstrdup(seed_name()));
	InitRequest request;
	const Seed *self;
	ListCell *cell;
	List *seeds;

	response->error_status = HTTP_INTERNAL_ERROR;
	seeds = seeds_connect();
	self = seed_find(seeds, seed_name());
	foreach (cell, seeds)
		if (lfirst(cell) != self && ((Seed *) lfirst(cell))->connection != NULL)
			reachable = lappend(reachable, ((Seed *) lfirst(cell))->name);
	request = init_request_read(body, reachable, response);
	if (self == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("colocate.seed_nodes does not name this node, \"%s\"", seed_name()),
				errhint("List all nodes there, and give this one's name in colocate.seed_name."));
	take_turn(seeds);
	check_is_here(self);

	/* Another node may have had its turn meanwhile. */
	AcceptInvalidationMessages();
	answer_repeated_init(body, response);
	if (response->status != HTTP_UNANSWERED)
		return;
	refuse_members(seeds, response);
	form_cluster(seeds, self, &request);
	response->status = HTTP_OK;
}
