/*
 * build.h
 *	  Creates on this node the objects that another node shares.
 */
#ifndef COLOCATE_BUILD_H
#define COLOCATE_BUILD_H

#include "remote/request.h"
#include "schema/definition.h"

/* What a definition is sent for. */
typedef enum BuildAction
{
	BUILD_CREATE,
	BUILD_REPLACE, /* the object is shared, and has changed */
	BUILD_PRIVILEGES
} BuildAction;

extern void build_init(void);

/* Collects definitions in the order of their creation, and has the nodes build them. */
extern StringInfo build_begin(void);
extern void build_add(StringInfo request, BuildAction action, const Definition *definition);
extern void build_send(StringInfo request, NodeSet nodes);

/* Whether this backend is running a definition. */
extern bool building(void);

#endif
