/*
 * sentinel.h
 *	  Keeps this node's lease in etcd, and fences the nodes that have lost theirs.
 */
#ifndef COLOCATE_SENTINEL_H
#define COLOCATE_SENTINEL_H

#include "cluster/etcd.h"

extern void sentinel_init(void);

/* Ends a node's term in etcd, unless this node's has ended.  The sentinels do the rest. */
extern EtcdResult sentence_node(int node);

#endif
