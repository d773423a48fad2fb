/*
 * resolver.h
 *	  Looks up host names without blocking, and remembers their last known addresses.
 */
#ifndef COLOCATE_RESOLVER_H
#define COLOCATE_RESOLVER_H

#include "base/util/clock.h"

#define MAX_HOST_ADDRESSES 16
#define HOST_ADDRESS_SIZE 64

/* In numeric form, and in the resolver's order. */
typedef struct HostAddresses
{
	int count;
	char items[MAX_HOST_ADDRESSES][HOST_ADDRESS_SIZE];
} HostAddresses;

/* What this process knows about a name.  It lasts as long as the process. */
typedef struct HostLookup
{
	char *name;
	Moment started; /* the latest lookup; zero before the first */
	bool pending;
	const char *problem; /* why the latest lookup failed, or NULL */
} HostLookup;

/* A lookup that takes longer is slow, and last known addresses do not wait for it. */
#define LOOKUP_PATIENCE_MS 100

extern void resolver_init(void);

extern bool host_is_numeric(const char *host);

extern HostLookup *lookup_find(const char *name);

/* Asks the resolver, unless this process is still waiting for its answer. */
extern void lookup_start(HostLookup *lookup);

/*
 * Gives the addresses that any process of the server has last found, if any.
 * Returns false if the pending lookup is worth waiting for, as it will probably
 * end within its patience.
 */
extern bool lookup_addresses(const HostLookup *lookup, HostAddresses *addresses);

/* Takes in the answers that have come. */
extern void resolver_collect(void);

/* Readable when there is something to collect.  Valid once a lookup is pending. */
extern pgsocket resolver_socket(void);

#endif
