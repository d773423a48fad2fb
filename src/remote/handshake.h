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

/* The welcome is the packet that makes the node's postmaster cancel this backend's work. */
extern void handshake_write_welcome(StringInfo out);

/* Ends the backend if its node is no longer the member that the link was made to. */
extern void handshake_recheck(void);

/* The caller's part. */
extern void handshake_write_answer(StringInfo out, StringInfo challenge, int node);

#endif
