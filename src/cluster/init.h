/*
 * init.h
 *	  Sets up membership, failover and moves.
 */
#ifndef COLOCATE_CLUSTER_INIT_H
#define COLOCATE_CLUSTER_INIT_H

extern void cluster_init(void);

#endif
