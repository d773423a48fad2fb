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
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/jsonb.h"

#include "base/catalog/catalog.h"
#include "cluster/http/internal.h"
#include "cluster/members/members.h"

/* Passwords stay out of the seeds' logs. */
#define SESSION_SETUP                                                                              \
	"SET search_path = pg_catalog, pg_temp; SET lock_timeout = '30s'; "                            \
	"SET log_parameter_max_length = 0; SET log_parameter_max_length_on_error = 0; "                \
	"SET debug_print_plan = off; SET default_transaction_isolation = 'read committed'"

/* It is taken on each seed, so it must not span them.  The keys spell "colo" and "init". */
#define LOCK_FORMATION                                                                             \
	"SET colocate.local_advisory_locks = on; SELECT pg_advisory_lock(1668246639, 1768843636); "    \
	"RESET colocate.local_advisory_locks"

typedef struct InitRequest
{
	char *cluster_name;
	List *ms_nodes; /* names, sorted */
	List *cmg_nodes;
} InitRequest;

static bool
is_blank(const char *text)
{
	return text[strspn(text, " \t\n\r\f\v")] == '\0';
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static bool
has_name(List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

static JsonbContainer *
parse_object(const StringInfoData *body)
{
	char *text = pg_any_to_server(body->data, body->len, PG_UTF8);
	Jsonb *json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));

	if (!JB_ROOT_IS_OBJECT(json))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the body must be a JSON object"));
	return &json->root;
}

/* NULL if it is absent or null.  From here on, errors are blamed on this field. */
static JsonbValue *
take_field(JsonbContainer *object, const char *field, Response *response)
{
	JsonbValue *value = getKeyJsonValueFromContainer(object, field, strlen(field), NULL);

	response->error_field = field;
	return value != NULL && value->type != jbvNull ? value : NULL;
}

static char *
text_of(const JsonbValue *value)
{
	if (value == NULL || value->type != jbvString)
		return NULL;
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static char *
read_cluster_name(JsonbContainer *object, Response *response)
{
	char *name = text_of(take_field(object, "clusterName", response));

	if (name == NULL || is_blank(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("clusterName must be a string that is not blank"));
	check_cluster_name(name);
	return name;
}

/* It might turn on authentication, say, so it must not be passed over. */
static void
refuse_configuration(JsonbContainer *object, Response *response)
{
	const JsonbValue *value = take_field(object, "clusterConfiguration", response);

	if (value != NULL && (value->type != jbvString || !is_blank(text_of(value))))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("clusterConfiguration is not supported"),
				errhint("Use PostgreSQL's settings on each node."));
}

static List *
read_nodes(JsonbContainer *object, const char *field, List *known, Response *response)
{
	const JsonbValue *array = take_field(object, field, response);
	List *names = NIL;

	if (array == NULL)
		return NIL;
	if (array->type != jbvBinary || !JsonContainerIsArray(array->val.binary.data))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be an array", field));

	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		char *name = text_of(getIthJsonbValueFromContainer(array->val.binary.data, i));

		if (name == NULL || is_blank(name))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s must hold strings that are not blank", field));
		if (has_name(names, name))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s names node \"%s\" twice", field, name));
		if (!has_name(known, name))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("node \"%s\" is not in the physical topology", name),
					errhint("Check its name, that it runs, and its entry in colocate.seed_nodes."));
		names = lappend(names, name);
	}
	list_sort(names, compare_names);
	return names;
}

/* As Ignite chooses them. */
static List *
default_nodes(List *known)
{
	List *names = list_copy(known);

	list_sort(names, compare_names);
	return list_truncate(names, list_length(names) >= 5 ? 5 : 3);
}

/*
 * "known" has the names that the request may use, and from which it gets those
 * that it leaves out.  A bad body raises an error, which the response will call a 400.
 */
static InitRequest
read_init_request(const StringInfoData *body, List *known, Response *response)
{
	HttpStatus usual_status = response->error_status;
	JsonbContainer *object;
	InitRequest request;

	response->error_status = HTTP_BAD_REQUEST;
	object = parse_object(body);
	request.cluster_name = read_cluster_name(object, response);
	refuse_configuration(object, response);
	request.ms_nodes = read_nodes(object, "metaStorageNodes", known, response);
	request.cmg_nodes = read_nodes(object, "cmgNodes", known, response);
	response->error_status = usual_status;

	if (request.ms_nodes == NIL)
		request.ms_nodes = request.cmg_nodes != NIL ? request.cmg_nodes : default_nodes(known);
	if (request.cmg_nodes == NIL)
		request.cmg_nodes = request.ms_nodes;
	return request;
}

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
	request = read_init_request(body, members, response);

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

/*
 * Two nodes may be asked to form the cluster at once, and each would then take
 * back the credentials that the other has just given out.  Both lock the seeds
 * in order of name, so they cannot deadlock.  The locks end with the connections.
 */
static void
lock_seeds(List *seeds)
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
		connection_run(seed->connection, SESSION_SETUP "; " LOCK_FORMATION, 0, NULL);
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

	/*
	 * A seed that is left with the second transaction prepared logs in here to
	 * ask for the outcome.  Were the role for that created in the same
	 * transaction, an abort would leave it unable to ask.  So the role is
	 * committed first, without the UUID that marks a cluster as formed.
	 */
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
	request = read_init_request(body, reachable, response);
	if (self == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("colocate.seed_nodes does not name this node, \"%s\"", seed_name()),
				errhint("List all nodes there, and give this one's name in colocate.seed_name."));
	lock_seeds(seeds);
	check_is_here(self);

	/* Another node may have formed the cluster while we waited for its locks. */
	AcceptInvalidationMessages();
	answer_repeated_init(body, response);
	if (response->status != HTTP_UNANSWERED)
		return;
	refuse_members(seeds, response);
	form_cluster(seeds, self, &request);
	response->status = HTTP_OK;
}
