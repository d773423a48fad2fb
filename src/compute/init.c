/*
 * init.c
 *	  Sets up SQL and functions that run on the nodes of their rows.
 */
#include "postgres.h"

#include "compute/init.h"
#include "compute/job.h"
#include "compute/job_server.h"
#include "compute/routed_call.h"

void
compute_init(void)
{
	job_init();
	job_server_init();
	routed_call_init();
}
