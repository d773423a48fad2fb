/*
 * link_control.h
 *	  Numbers the messages of a link, and sends those that steer the node's transaction.
 */
#ifndef COLOCATE_LINK_CONTROL_H
#define COLOCATE_LINK_CONTROL_H

#include "network/link/link.h"

/* A sender waits rather than queue more than this for one node. */
#define MAX_UNSENT_BYTES (256 * 1024)

/* A buffer with a copy of the body, which may be NULL.  The next call uses it again. */
extern StringInfo link_message_begin(StringInfo body);

/* Adds the trailer with the next number, and queues the message. */
extern void link_message_put(Link *link, StringInfo message, RequestTrailer *trailer);

/* Queues a HANDLER_CONTROL request.  Its reply only sets "answered", or "failure". */
extern void link_control(Link *link, RequestKind kind, StringInfo body);

/* The same with a reply to wait for.  Raises an error if the link cannot be opened. */
extern Request *request_send_control(int node, RequestKind kind, StringInfo body);

/* Queues one so that neither it nor what was sent before is answered. */
extern void link_dismiss(Link *link, RequestKind kind, StringInfo body);

/* Asks for a reply if the last thing sent was a post. */
extern void link_ask_for_answer(Link *link);

/* Waits until all that was sent has been done.  Unlike the others, it raises errors. */
extern void link_finish_work(Link *link);

#endif
