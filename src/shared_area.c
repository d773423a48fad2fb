/*
 * shared_area.c
 *	  Gives each part of the extension its piece of shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "shared_area.h"

#define MAX_AREAS 16

static const SharedArea *areas[MAX_AREAS];
static int area_count;

static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

static void
request_areas(void)
{
	if (previous_request != NULL)
		previous_request();
	for (int i = 0; i < area_count; i++)
	{
		RequestAddinShmemSpace(areas[i]->size());
		RequestNamedLWLockTranche(areas[i]->name, 1);
	}
}

static void
attach_areas(void)
{
	if (previous_startup != NULL)
		previous_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	for (int i = 0; i < area_count; i++)
		areas[i]->attach(areas[i]->name, &GetNamedLWLockTranche(areas[i]->name)->lock);
	LWLockRelease(AddinShmemInitLock);
}

void
shared_area_register(const SharedArea *area)
{
	if (area_count == MAX_AREAS)
		elog(ERROR, "too many areas of shared memory");
	if (area_count == 0)
	{
		previous_request = shmem_request_hook;
		shmem_request_hook = request_areas;
		previous_startup = shmem_startup_hook;
		shmem_startup_hook = attach_areas;
	}
	areas[area_count++] = area;
}
