/*
 * fan_out.h
 *	  One request to several nodes at once.
 */
#ifndef COLOCATE_FAN_OUT_H
#define COLOCATE_FAN_OUT_H

#include "network/link/request.h"

/*
 * Waits for all, and after writes catches up with their commands.  "replies"
 * is indexed by node, and may be NULL.
 */
extern void fan_out(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo body,
					StringInfo *replies);

/* The same with a body for each node. */
extern void fan_out_each(NodeSet nodes, RequestKind kind, RequestEffect effect,
						 StringInfo const *bodies, StringInfo *replies);

/* Joins the replies to a bodiless read, and returns the nodes that were down or failed. */
extern NodeSet fan_out_gather(NodeSet nodes, RequestKind kind, StringInfo out);

#endif
