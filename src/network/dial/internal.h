/*
 * internal.h
 *	  What the files of dial/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_DIAL_INTERNAL_H
#define COLOCATE_DIAL_INTERNAL_H

#include "nodes/pg_list.h"

#include "network/dial/dial.h"

/* --- dial.c */

extern void dial_init(void);

/* --- slots.c */

extern void slots_init(void);

/* Fits the reserve to the cluster of this database. */
extern void slots_follow_cluster(void);

/* Puts back the setting that was changed for the checks of a login. */
extern void slots_end_login(void);

/* For hooks.c. */
extern void slots_judge_login(Port *port, int status);

/* --- resolver.c */

/* A lookup that takes longer is slow, and last known addresses do not wait for it. */
#define LOOKUP_PATIENCE_MS 100

extern void resolver_init(void);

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

#endif
