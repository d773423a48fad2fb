/*
 * relay.h
 *	  The session's side of a job that runs on another node.
 */
#ifndef COLOCATE_RELAY_H
#define COLOCATE_RELAY_H

#include "compute/job.h"
#include "remote/request.h"

/* Acts on the job's report until it is done. */
extern void relay(int node, Request *request, const Job *job, RowSink sink, void *arg);

#endif
