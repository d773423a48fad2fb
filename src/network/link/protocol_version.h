/*
 * protocol_version.h
 *	  The part of the handshake in which two nodes find out whether they understand each other.
 *
 * The node makes an offer, and the caller answers with its choice.  Every
 * release must be able to read both, so their form never changes.
 */
#ifndef COLOCATE_PROTOCOL_VERSION_H
#define COLOCATE_PROTOCOL_VERSION_H

#include "lib/stringinfo.h"

/*
 * The versions that this library speaks.  A release that changes the form or
 * the meaning of a message raises the second, and the first too unless it can
 * still speak as before.
 */
#define OLDEST_PROTOCOL_VERSION 1
#define NEWEST_PROTOCOL_VERSION 1

extern void protocol_write_offer(StringInfo out);

/* Returns the newest version that both speak, or 0, in which case the node will refuse. */
extern int protocol_write_choice(StringInfo out, StringInfo offer);

/* Returns the same version, or ends the backend with the reason why there can be no link. */
extern int protocol_accept_choice(StringInfo choice);

#endif
