/*
 * renew_drop.h
 *	  Takes outdated shared objects out of a node, and spares its local ones.
 *
 * All of it runs with the state pinned, in a memory context that lasts from
 * renew_drop_begin() to restore_local_objects().
 */
#ifndef COLOCATE_RENEW_DROP_H
#define COLOCATE_RENEW_DROP_H

#include "catalog/objectaddress.h"

extern void renew_drop_begin(void);

/*
 * Drops a whole or a part with all that depends on it.  Local objects among those are
 * noted for restore_local_objects(), and it fails for one that has rows.
 */
extern void drop_outdated(const ObjectAddress *object);
extern void restore_local_objects(void);

/* Drops a whole that the cluster no longer has, unless a local object or a table needs it. */
extern bool drop_if_unused(const ObjectAddress *whole);

/* The same, but one that is needed becomes local. */
extern void drop_or_make_local(const ObjectAddress *whole);

/* Moves a local whole to another schema, since a shared one is to have its name. */
extern void displace(const ObjectAddress *whole);

/* Works for parts too. */
extern bool object_is_there(const ObjectAddress *object);

/* Runs a function in a subtransaction, which is undone if it returns false or fails. */
extern bool attempt(bool (*work)(void *), void *arg);

#endif
