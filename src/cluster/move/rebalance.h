/*
 * rebalance.h
 *	  colocate.rebalance() and colocate.remove_node().
 */
#ifndef COLOCATE_REBALANCE_H
#define COLOCATE_REBALANCE_H

extern void rebalance_init(void);

#endif
