/*
 * link_open.h
 *	  Opens links, and keeps track of their use by a transaction.
 */
#ifndef COLOCATE_LINK_OPEN_H
#define COLOCATE_LINK_OPEN_H

#include "network/link/link.h"

/* Opens the link if need be, unless it was lost while holding something. */
extern Link *link_use(int node, bool autonomous);

/* Those that are running, but take no link from this node, as when their versions differ. */
extern NodeSet nodes_refusing(NodeSet nodes);

/* The transaction that is using links, or NULL if none has since links_reset(). */
extern const Origin *links_origin(void);

/* Forgets a transaction that has ended, and closes the links that it left in disorder. */
extern void links_reset(void);

#endif
