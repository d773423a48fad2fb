/*
 * origin.h
 *	  For which session each backend of this node works.
 */
#ifndef COLOCATE_ORIGIN_H
#define COLOCATE_ORIGIN_H

#include "nodes/pg_list.h"

#include "network/link/protocol.h"

/* A backend that has not used or served a link is its own origin, with a start of zero. */
extern Origin origin_of(int pid);

/* Lists this coordinator's transaction, until it ends, among the xids of the second function. */
extern void origin_publish_committing(void);
extern List *committing_transactions(void);

/* Shows the other backends for which session this one works. */
extern void origin_publish(const Origin *origin);
extern void origin_withdraw(void);

#endif
