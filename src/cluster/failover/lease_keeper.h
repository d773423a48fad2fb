/*
 * lease_keeper.h
 *	  Keeps this node's lease in etcd, and fences the nodes that have lost theirs.
 */
#ifndef COLOCATE_LEASE_KEEPER_H
#define COLOCATE_LEASE_KEEPER_H

#include "cluster/etcd/etcd.h"

extern void lease_keeper_init(void);

/* Ends a node's term in etcd, unless this node's has ended.  The lease keepers do the rest. */
extern EtcdResult sentence_node(int node);

#endif
