/*
 * shared_object.h
 *	  Which objects every node has.
 */
#ifndef COLOCATE_SHARED_OBJECT_H
#define COLOCATE_SHARED_OBJECT_H

/* Whether an object is built in, or was created on every node under one name. */
extern bool object_is_shared(Oid classid, Oid objid);

#endif
