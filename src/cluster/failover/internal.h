/*
 * internal.h
 *	  What the files of failover/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_FAILOVER_INTERNAL_H
#define COLOCATE_FAILOVER_INTERNAL_H

#include "base/util/node_set.h"
#include "cluster/etcd/etcd.h"
#include "cluster/failover/failover.h"

extern void catch_up_init(void);
extern void failover_init(void);
extern void gossip_init(void);
extern void heartbeat_init(void);
extern void lease_keeper_init(void);
extern void problems_init(void);
extern void rejoin_init(void);

/* --- catch_up.c: Gives a node that is being taken back the DDL that it has missed. */

/*
 * The caller holds the DDL lock on the node and on all unfenced ones, and has given it
 * its new term, the epoch and the placement.  That placement need not fit the node's
 * zones and tables before this returns, so nothing there may look those up.
 */
extern void catch_up(int node);

/* The nodes for which that has failed too recently to be tried again. */
extern NodeSet catch_up_deferred(void);

/* --- lease_keeper.c
 * Keeps this node's lease in etcd, and fences the nodes that have lost theirs.
 */

/* Ends a node's term in etcd, unless this node's has ended.  The lease keepers do the rest. */
extern EtcdResult fence_in_etcd(int node);

/* --- problems.c */

/* Stores the problem that another node has reported, or this one's with etcd.  Empty for none. */
extern void problem_note(int node, const char *problem);

/* Logs the problems of all nodes, except those that this process has logged already. */
extern void problems_log(void);

#endif
