/*
 * node_filter.h
 *	  Which nodes a zone's filter admits, by their attributes.
 */
#ifndef COLOCATE_NODE_FILTER_H
#define COLOCATE_NODE_FILTER_H

#include "base/util/node_set.h"

/* Ignite's filter that every node passes.  It is stored as NULL. */
#define ANY_NODE_FILTER "$..*"

/* The members that pass.  Raises an error, which names the zone, if the filter is invalid. */
extern NodeSet node_filter_matches(const char *filter, const char *zone_name);

#endif
