/*
 * handshake.h
 *	  The start of a link, in which the caller proves that it is a member.
 */
#ifndef COLOCATE_HANDSHAKE_H
#define COLOCATE_HANDSHAKE_H

#include "lib/stringinfo.h"

/* The node's part.  The challenge is followed by the answer, and that by the welcome. */
extern void handshake_write_challenge(StringInfo out);
extern void handshake_check_answer(StringInfo challenge, StringInfo answer);

/* The welcome ends with the packet that makes the node's postmaster cancel this backend's work. */
extern void handshake_write_welcome(StringInfo out);

/* Ends the backend if either end is no longer the member that it was when the link opened. */
extern void handshake_recheck(void);

/* The caller's part.  The first returns the node's incarnation, and the second leaves the packet.
 */
extern uint64 handshake_write_answer(StringInfo out, StringInfo challenge, int node);
extern void handshake_read_welcome(StringInfo welcome);

/* Goes only as far as the incarnation of whatever is at an address.  Returns why not, or NULL. */
extern const char *handshake_probe(const char *conninfo, uint64 *incarnation);

#endif
