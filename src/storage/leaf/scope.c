/*
 * scope.c
 *	  Narrows what statements see of one zone to one partition.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "storage/leaf/leaf.h"

static int scoped_zone;
static int scoped_partition = NO_SCOPE;

void
scope_set(int zone, int partition)
{
	scoped_zone = zone;
	scoped_partition = partition;
}

int
scope_partition(void)
{
	return InNoForceRLSOperation() ? NO_SCOPE : scoped_partition;
}

int
scope_partition_in(int zone)
{
	return zone == scoped_zone ? scope_partition() : NO_SCOPE;
}

void
scope_check_write(const DistTable *table, int partition)
{
	int allowed = scope_partition_in(table->zone->id);

	if (allowed != NO_SCOPE && partition != allowed && !table->is_directory)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the run for one partition cannot write a row of \"%s\" in another",
					   get_rel_name(table->relid)),
				errhint("Keep the colocation key, or use colocate.run_at()."));
}
