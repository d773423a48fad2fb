/*
 * init.c
 *	  Sets up SQL and functions that run on the nodes of their rows.
 */
#include "postgres.h"

#include "compute/init.h"
#include "compute/job_server.h"

void
compute_init(void)
{
	job_server_init();
}
