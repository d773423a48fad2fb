/*
 * local_keys.h
 *	  Refuses foreign keys between local tables and distributed ones.
 */
#ifndef COLOCATE_LOCAL_KEYS_H
#define COLOCATE_LOCAL_KEYS_H

#include "catalog/objectaddress.h"

/* Has a constraint checked when the transaction commits.  Ignores any other object. */
extern void local_keys_watch(const ObjectAddress *object);

/*
 * Whether an object is a foreign key that stays behind until the local table
 * that it refers to is distributed too.  That must happen before the commit.
 */
extern bool local_key_postpone(const ObjectAddress *object);

/* The foreign keys of other tables, as ObjectAddress pointers. */
extern List *keys_referring_to(Oid relid);

/* Makes now the checks that wait for the commit. */
extern void local_keys_check(void);

extern void local_keys_reset(void);

#endif
