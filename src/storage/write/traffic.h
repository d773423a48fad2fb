/*
 * traffic.h
 *	  Counts what this backend's writes send to other nodes.
 */
#ifndef COLOCATE_TRAFFIC_H
#define COLOCATE_TRAFFIC_H

#include "base/catalog/catalog_cache.h"

/* What has crossed the network. */
typedef struct Traffic
{
	uint64 rows;
	uint64 bytes;
} Traffic;

/* The rows sent to a table's primaries so far.  The counter lasts as long as the backend. */
extern Traffic *traffic_to_table(const DistTable *table);

#endif
