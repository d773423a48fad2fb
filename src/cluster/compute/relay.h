/*
 * relay.h
 *	  The session's side of a job that runs on another node.
 */
#ifndef COLOCATE_RELAY_H
#define COLOCATE_RELAY_H

#include "cluster/compute/job.h"
#include "network/link/request.h"

/* Acts on the job's report until it is done. */
extern void relay(int node, Request *request, const Job *job, RowSink sink, void *arg);

#endif
