/*
 * shared_area.h
 *	  Gives each part of the extension its piece of shared memory.
 */
#ifndef COLOCATE_SHARED_AREA_H
#define COLOCATE_SHARED_AREA_H

#include "storage/lwlock.h"
#include "storage/shmem.h"

typedef struct SharedArea
{
	const char *name;
	Size (*size)(void);

	/* Calls ShmemInitStruct() or ShmemInitHash().  The lock is the area's own. */
	void (*attach)(const char *name, LWLock *lock);
} SharedArea;

/* Called at load time, with a static description. */
extern void shared_area_register(const SharedArea *area);

/* For hooks.c. */
extern void shared_areas_request(void);
extern void shared_areas_attach(void);

#endif
