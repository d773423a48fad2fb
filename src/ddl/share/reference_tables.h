/*
 * reference_tables.h
 *	  Keeps those tables of extensions equal that their functions consult on any node.
 */
#ifndef COLOCATE_REFERENCE_TABLES_H
#define COLOCATE_REFERENCE_TABLES_H

#include "catalog/objectaddress.h"
#include "executor/execdesc.h"

#include "base/util/node_set.h"

/* Gives the nodes this one's rows, if the object is an extension with such tables. */
extern void reference_tables_copy(const ObjectAddress *object, NodeSet nodes);

/* Call it after a utility statement, which may have written one past the executor. */
extern void reference_tables_follow(const Node *statement);

/* For hooks.c. */
extern void reference_tables_after_finish(QueryDesc *query);

#endif
