/*
 * hidden_object.h
 *	  Schemas and relations that users do not see, and that go with their owners.
 */
#ifndef COLOCATE_HIDDEN_OBJECT_H
#define COLOCATE_HIDDEN_OBJECT_H

#include "catalog/dependency.h"

/* A schema that only superusers can use, created if need be.  It goes with the extension. */
extern Oid hidden_schema(const char *name);

/*
 * Makes a hidden relation go silently with another, and keeps it out of what
 * DROP says about types, functions, roles and the like.
 */
extern void tie_relation(Oid hidden, Oid owner, DependencyType type);

/* Drops a relation in spite of an internal tie. */
extern void drop_tied_relation(Oid relid);

#endif
