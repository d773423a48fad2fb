/*
 * notify.h
 *	  LISTEN and NOTIFY across the cluster.
 *
 * A transaction's notifications are kept from PostgreSQL (notify.c), and announced to every node
 * before the commit (delivery.c).  Once the commit is final, each node puts them into its own
 * queue (queue.c), in an order that all agree on (listeners.c).  A listener that may have missed
 * one is ended (gaps.c).  docs/protocols.md has the argument.
 */
#ifndef COLOCATE_NOTIFY_H
#define COLOCATE_NOTIFY_H

#include "lib/stringinfo.h"

/* Whether all that this transaction does is to deliver another node's notifications. */
extern bool delivering_for_peer(void);

/* All that this node knows of gaps.  Reading of a new one here ends this node's listeners. */
extern void gaps_write(StringInfo out, int self);
extern void gaps_read(StringInfo in, int self);

/* Ends those that the silence of other nodes may have cost a notification. */
extern void listeners_watch(void);

/* Why a listener may have missed a notification. */
typedef enum MissReason
{
	MISS_NONE,
	MISS_UNFINISHED,
	MISS_UNREACHED,
	MISS_UNGREETED,
	MISS_FENCE,
	MISS_CUT_OFF
} MissReason;

/* Ends the sessions of all listeners of this database.  Raises no error. */
extern void listeners_end(MissReason miss);

#endif
