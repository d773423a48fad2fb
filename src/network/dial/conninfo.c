/*
 * conninfo.c
 *	  Takes a connection string apart, so that each of its hosts can be tried by itself.
 */
#include "postgres.h"

#include "libpq/pqcomm.h"

#include "network/dial/internal.h"

void
parameters_set(Parameters *parameters, const char *keyword, const char *value)
{
	int i = 0;

	while (i < parameters->count && strcmp(parameters->keywords[i], keyword) != 0)
		i++;
	if (i == MAX_PARAMETERS - 1)
		elog(ERROR, "too many connection parameters");
	parameters->keywords[i] = keyword;
	parameters->values[i] = value;
	parameters->count = Max(parameters->count, i + 1);
}

static void
take_options(Parameters *parameters, PQconninfoOption *options)
{
	for (PQconninfoOption *option = options; option->keyword != NULL; option++)
		if (option->val != NULL)
			parameters_set(parameters, pstrdup(option->keyword), pstrdup(option->val));
	PQconninfoFree(options);
}

void
parameters_read(Parameters *parameters, const char *conninfo)
{
	char *problem = NULL;
	PQconninfoOption *options = PQconninfoParse(conninfo, &problem);

	if (options == NULL)
	{
		char *detail = pchomp(problem ? problem : "out of memory");

		PQfreemem(problem);
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("invalid connection string: %s", detail));
	}
	take_options(parameters, options);
}

/*
 * Adds what a service file and the environment say.  libpq does that only for a
 * connection, so it gets one that it must give up before it looks for a server.
 */
static void
add_defaults(Parameters *parameters)
{
	PGconn *conn;
	PQconninfoOption *options;

	parameters_set(parameters, "channel_binding", "invalid on purpose");
	conn = PQconnectStartParams(parameters->keywords, parameters->values, false);
	options = PQconninfo(conn);
	PQfinish(conn);
	if (options == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	take_options(parameters, options);
}

static List *
split_list(const Parameters *parameters, const char *keyword)
{
	const char *rest = "";
	List *items = NIL;

	for (int i = 0; i < parameters->count; i++)
		if (strcmp(parameters->keywords[i], keyword) == 0)
			rest = parameters->values[i];
	if (rest[0] == '\0')
		return NIL;
	do
	{
		size_t length = strcspn(rest, ",");

		items = lappend(items, pnstrdup(rest, length));
		rest += length;
	} while (*rest++ == ',');
	return items;
}

List *
parameters_endpoints(const Parameters *parameters)
{
	Parameters complete = *parameters;
	List *endpoints = NIL;
	List *hosts;
	List *hostaddrs;
	List *ports;
	int count;

	add_defaults(&complete);
	hosts = split_list(&complete, "host");
	hostaddrs = split_list(&complete, "hostaddr");
	ports = split_list(&complete, "port");
	count = hostaddrs != NIL ? list_length(hostaddrs) : Max(list_length(hosts), 1);
	if ((hosts != NIL && list_length(hosts) != count) ||
		(list_length(ports) > 1 && list_length(ports) != count))
		return NIL;

	for (int i = 0; i < count; i++)
	{
		Endpoint *endpoint = palloc(sizeof(Endpoint));
		const char *port = ports != NIL ? list_nth(ports, i % list_length(ports)) : "";

		endpoint->host = hosts != NIL ? list_nth(hosts, i) : "";
		endpoint->hostaddr = hostaddrs != NIL ? list_nth(hostaddrs, i) : "";
		endpoint->port = port[0] != '\0' ? port : DEF_PGPORT_STR;
		endpoints = lappend(endpoints, endpoint);
	}
	return endpoints;
}

bool
endpoint_needs_lookup(const Endpoint *endpoint)
{
	return endpoint->hostaddr[0] == '\0' && endpoint->host[0] != '\0' &&
		   !is_unixsock_path(endpoint->host) && !host_is_numeric(endpoint->host);
}
