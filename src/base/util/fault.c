/*
 * fault.c
 *	  Places where a test can hold a backend, to crash its node at that step.
 *
 * A test arms a point by creating a file in the data directory.  The first
 * backend to get there renames the file, and waits until it is removed.
 */
#include "postgres.h"

#include <unistd.h>

#include "base/util/clock.h"
#include "base/util/fault.h"

#ifdef COLOCATE_FAULT_POINTS

void
fault_point(const char *name)
{
	char armed[MAXPGPATH];
	char reached[MAXPGPATH];

	snprintf(armed, sizeof(armed), "colocate.fault_point.%s.armed", name);
	snprintf(reached, sizeof(reached), "colocate.fault_point.%s.reached", name);
	if (rename(armed, reached) != 0)
		return;

	elog(LOG, "waiting at fault point %s", name);
	while (access(reached, F_OK) == 0)
		pause_for(10);
}

#endif
