/*
 * matview.h
 *	  Materialized views of which every node has a copy.
 */
#ifndef COLOCATE_MATVIEW_H
#define COLOCATE_MATVIEW_H

#include "base/util/node_set.h"

extern void matview_init(void);

/* Replaces the rows of the nodes' copies with this node's, unless this one is not populated. */
extern void matview_copy(Oid relid, NodeSet nodes);

/* Gives all other nodes the outcome of a REFRESH. */
extern void matview_publish(Oid relid, bool concurrently);

#endif
