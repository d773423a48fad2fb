/*
 * internal.h
 *	  What the files of dial/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_DIAL_INTERNAL_H
#define COLOCATE_DIAL_INTERNAL_H

#include "libpq-fe.h"
#include "nodes/pg_list.h"

#include "network/dial/dial.h"

/* --- conninfo.c
 * Takes a connection string apart, so that each of its hosts can be tried by itself.
 */

/* More than libpq has keywords. */
#define MAX_PARAMETERS 128

/* As PQconnectStartParams() takes them. */
typedef struct Parameters
{
	int count;
	const char *keywords[MAX_PARAMETERS];
	const char *values[MAX_PARAMETERS];
} Parameters;

/* One item of each of the lists "host", "hostaddr" and "port".  The first two may be empty. */
typedef struct Endpoint
{
	const char *host;
	const char *hostaddr;
	const char *port;
} Endpoint;

/* Replaces any earlier value.  The strings are not copied. */
extern void parameters_set(Parameters *parameters, const char *keyword, const char *value);

extern void parameters_read(Parameters *parameters, const char *conninfo);

/* Their Endpoints, wherever libpq would take those from.  NIL if the lists do not match. */
extern List *parameters_endpoints(const Parameters *parameters);

/* Whether libpq would ask the resolver about it. */
extern bool endpoint_needs_lookup(const Endpoint *endpoint);

/* --- hung_hosts.c: Which hosts have lately kept a process of this server waiting. */

extern void hung_hosts_init(void);

extern void host_note_hung(const Endpoint *endpoint, bool hung);

/* Only a hint: it may be about another host. */
extern bool host_has_hung(const Endpoint *endpoint);

#endif
