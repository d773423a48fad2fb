/*
 * internal.h
 *	  What the files of protocol/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_PROTOCOL_INTERNAL_H
#define COLOCATE_PROTOCOL_INTERNAL_H

#include "network/protocol/protocol.h"

/* A challenge is this many random bytes, the node's incarnation, and protocol_write_offer(). */
#define CHALLENGE_LENGTH 32

/* --- protocol_version.c
 * The node offers its versions, and the caller answers with its own.  Every release must be able
 * to read both, so their form never changes.
 */

extern void protocol_write_offer(StringInfo out);
extern void protocol_write_answer(StringInfo out);

/* Ends the backend with the reason, if the two ends would not understand each other. */
extern void protocol_check_answer(StringInfo answer);

/* --- timeline.c */

extern void timeline_init(void);

/* --- incarnation.c */

extern void incarnation_init(void);

/* Where the WAL ended when this server started, or was promoted. */
extern XLogRecPtr position_at_start(void);

/* Ends this link backend unless its caller is what answers at that member's address. */
extern void incarnation_admit(int node, uint64 incarnation);

/* --- progress.c */

/* When a link opens, each end shows the other what it remembers, and that checks itself. */
extern void progress_show(StringInfo out, int node);
extern void progress_check(StringInfo in);

#endif
