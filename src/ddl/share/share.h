/*
 * share.h
 *	  Creates this node's objects on the other nodes.
 *
 * An object is shared if it exists on every node under one name.  A shared
 * object depends only on shared ones.
 */
#ifndef COLOCATE_SHARE_H
#define COLOCATE_SHARE_H

#include "catalog/objectaddress.h"

#include "base/util/node_set.h"

/*
 * Creates an object on all other nodes, after whatever it needs, and lists it
 * in colocate.shared_object everywhere.  Takes the DDL lock.  Does nothing if
 * the object is shared already, and raises 0A000 if it depends on a local one.
 *
 * A table must be a shell by now (its access method is colocate).  The other
 * nodes get the shell alone: catalog rows and leaves are the caller's job.
 * Views and functions that were local only because the table was follow it.
 */
extern void share_object(const ObjectAddress *object);

/*
 * Gives a joining node every object that can be shared, shells included.  It
 * must be a member by now, and have the extension.
 */
extern void share_everything(int node);

/* The pieces of that, for a node that has some of it.  They involve no third node's schema. */
extern List *shared_objects_in_order(void); /* wholes and parts, each after what it needs */
extern List *regranted_objects(void);		/* built in or of an extension, with other privileges */
extern void send_privileges(List *objects, NodeSet nodes);
extern void share_sequence_positions(int node);

/* For default privileges, which are on every node without being listed. */
extern bool needs_only_shared(const ObjectAddress *object);

/*
 * The reverse of share_object(): drops the object on all other nodes, with the
 * views and functions that need it.  Raises 0A000 if another table needs it;
 * for a foreign key, only if that table is still distributed at the commit.
 */
extern void unshare_object(const ObjectAddress *object);

/* A distributed table for whose sake unshare_object() would fail at once, or NULL. */
extern ObjectAddress *table_needing(const ObjectAddress *object);

/* Shares those of a statement's new objects that can be, and sends replaced ones again. */
extern void share_new_objects(List *created, bool replaced);

/*
 * Shares what a changed object has come to need, but for what the statement
 * created.  Returns false if the object has become local instead.
 */
extern bool share_new_needs(const ObjectAddress *whole, List *created);

/* Copies the privileges of shared objects to the other nodes. */
extern void share_privileges(List *objects);

#endif
