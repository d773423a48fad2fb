/*
 * shared_area.c
 *	  Gives each part of the extension its piece of shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/util/shared_area.h"

#define MAX_AREAS 16

static const SharedArea *areas[MAX_AREAS];
static int area_count;

void
shared_areas_request(void)
{
	for (int i = 0; i < area_count; i++)
	{
		RequestAddinShmemSpace(areas[i]->size());
		RequestNamedLWLockTranche(areas[i]->name, 1);
	}
}

void
shared_areas_attach(void)
{
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	for (int i = 0; i < area_count; i++)
		areas[i]->attach(areas[i]->name, &GetNamedLWLockTranche(areas[i]->name)->lock);
	LWLockRelease(AddinShmemInitLock);
}

void
shared_area_register(const SharedArea *area)
{
	/* The postmaster sizes shared memory right after it has loaded the libraries. */
	Assert(process_shared_preload_libraries_in_progress);
	if (area_count == MAX_AREAS)
		elog(ERROR, "too many areas of shared memory");
	areas[area_count++] = area;
}
