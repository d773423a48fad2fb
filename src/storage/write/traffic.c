/*
 * traffic.c
 *	  Counts what this backend's writes send to other nodes.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "storage/write/write.h"

typedef struct TableTraffic
{
	int table;
	Traffic traffic;
} TableTraffic;

Traffic *
traffic_to_table(const DistTable *table)
{
	static HTAB *counters;
	static TableTraffic *last;
	bool found;

	if (last != NULL && last->table == table->id)
		return &last->traffic;
	if (counters == NULL)
	{
		HASHCTL control = {.keysize = sizeof(int), .entrysize = sizeof(TableTraffic)};

		counters = hash_create("colocate traffic", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	last = hash_search(counters, &table->id, HASH_ENTER, &found);
	if (!found)
		last->traffic = (Traffic){0};
	return &last->traffic;
}
