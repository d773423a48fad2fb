/*
 * notify.h
 *	  LISTEN and NOTIFY across the cluster.
 */
#ifndef COLOCATE_NOTIFY_H
#define COLOCATE_NOTIFY_H

#include "base/util/utility_call.h"
#include "transaction/commit/commit.h"

extern void notify_init(void);

/* Before the commit: has the other nodes keep the notifications until they hear the outcome. */
extern void notify_announce(void);
extern void notify_check_prepare(void);
extern void notify_stop_collecting(void);

/*
 * Delivers or drops them.  The outcome holds for the other nodes only if the transaction had an
 * id here.  Raises no error.
 */
extern void notify_conclude(CommitOutcome outcome);

/* For hooks.c. */
extern void notify_utility(UtilityCall *call);

/* The two ends of a link, which carries a request's notifications to the session's backend. */
extern void notify_end_request(void);
extern void notify_receive(int level, const char *channel, const char *payload);

#endif
