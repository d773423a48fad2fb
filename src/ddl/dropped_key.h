/*
 * dropped_key.h
 *	  Finds a table another colocation key, when a migration is about to drop a column of its own.
 */
#ifndef COLOCATE_DROPPED_KEY_H
#define COLOCATE_DROPPED_KEY_H

#include "nodes/nodes.h"

/* Called before any utility statement. */
extern void dropped_key_replace(Node *statement);

#endif
