/*
 * labels.h
 *	  Security labels, in which pg_dump carries zones, keys, chains and routes.
 *
 * A label is a JSON object with any of these members:
 *
 *	  zones			 the options of some zones
 *	  default_zone	 the name of one of them
 *	  zone, by		 where the labelled table is
 *	  chains		 each with a child and its key, and a parent and its columns
 *	  routes		 each with a function, a table and arguments
 *
 * A chain or a route is in the labels of both its ends.  Whichever is restored
 * second makes it, so the order of a dump does not matter.
 */
#ifndef COLOCATE_LABELS_H
#define COLOCATE_LABELS_H

#include "nodes/parsenodes.h"

#define LABEL_PROVIDER "colocate"

/* The zone that the install script makes. */
#define BUILT_IN_ZONE 1

/* Has this node's labels brought up to date at the commit.  The DDL lock does so by itself. */
extern void labels_outdate(void);

/* label_apply.c: does what a SECURITY LABEL of ours describes. */
extern void label_apply(const SecLabelStmt *statement);

/* Rewrites this node's labels if the transaction has outdated them. */
extern void labels_refresh(void);
extern void labels_reset(void);

#endif
