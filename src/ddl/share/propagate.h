/*
 * propagate.h
 *	  Sends statements and definitions to the other nodes.
 */
#ifndef COLOCATE_PROPAGATE_H
#define COLOCATE_PROPAGATE_H

#include "base/util/node_set.h"
#include "ddl/schema/definition.h"

/* What a definition is sent for. */
typedef enum BuildAction
{
	BUILD_CREATE,
	BUILD_REPLACE, /* the object is shared, and has changed */
	BUILD_PRIVILEGES
} BuildAction;

/* The text to repeat for a statement: the user's, unless that would ask for the node's settings. */
extern char *text_to_propagate(Node *statement, char *sql);

/*
 * Runs a statement on all other nodes, as the current user and with the
 * session's settings.  Fails unless the wholes come out there as they are here.
 */
extern void propagate_sql(const char *sql, List *wholes);

extern void propagate_as_superuser(const char *sql);

/* Runs a LOCK statement on one node. */
extern void propagate_lock(const char *sql, int node);

/* Collects definitions in the order of their creation, and has the nodes build them. */
extern StringInfo definitions_begin(void);
extern void definitions_add(StringInfo request, BuildAction action, const Definition *definition);
extern void definitions_send(StringInfo request, NodeSet nodes);

#endif
