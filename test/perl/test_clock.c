/*
 * test_clock.c
 *	  Preloaded into a server, shifts its wall clock by the seconds in the file
 *	  "clock.offset" of the data directory.  See TestNetwork.pm.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* Signal handlers call it too. */
int
gettimeofday(struct timeval *restrict result, void *restrict zone)
{
	int saved = errno;
	int file = open("clock.offset", O_RDONLY);
	char offset[32] = "";
	struct timespec now;

	if (file >= 0)
	{
		if (read(file, offset, sizeof(offset) - 1) < 0)
			offset[0] = '\0';
		close(file);
	}
	clock_gettime(CLOCK_REALTIME, &now);
	result->tv_sec = now.tv_sec + strtol(offset, NULL, 10);
	result->tv_usec = now.tv_nsec / 1000;
	errno = saved;
	return 0;
}
