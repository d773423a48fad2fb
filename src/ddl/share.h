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

#endif
