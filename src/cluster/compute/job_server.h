/*
 * job_server.h
 *	  A link backend's side of a job.
 */
#ifndef COLOCATE_JOB_SERVER_H
#define COLOCATE_JOB_SERVER_H

extern void job_server_init(void);

#endif
