/*
 * call.h
 *	  Gives jobs to nodes, and gathers their rows.
 */
#ifndef COLOCATE_CALL_H
#define COLOCATE_CALL_H

#include "base/catalog/catalog_cache.h"
#include "cluster/compute/job.h"

/* The primary of a partition, or a backup if that cannot be reached. */
extern int node_for_partition(const Zone *zone, int partition);

extern void call_node(int node, const Job *job, RowSink sink, void *arg);

/* "jobs" has one for each of the nodes, by its id. */
extern void call_nodes(NodeSet nodes, Job *jobs, bool in_turn, RowSink sink, void *arg);

/* Makes a set-returning function return what is given to result_add(), and sets the columns. */
extern void *result_begin(FunctionCallInfo fcinfo, Job *job);
extern void result_add(const Job *job, const Datum *values, const bool *nulls, void *arg);

#endif
