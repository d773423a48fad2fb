/*
 * catch_up.h
 *	  Gives a node that is being taken back the DDL that it has missed.
 */
#ifndef COLOCATE_CATCH_UP_H
#define COLOCATE_CATCH_UP_H

#include "base/util/node_set.h"

extern void catch_up_init(void);

/*
 * The caller holds the DDL lock on the node and on all unfenced ones, and has given it
 * its new term, the epoch and the placement.  That placement need not fit the node's
 * zones and tables before this returns, so nothing there may look those up.
 */
extern void catch_up(int node);

/* The nodes for which that has failed too recently to be tried again. */
extern NodeSet catch_up_resting(void);

#endif
