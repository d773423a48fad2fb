/*
 * local_keys.h
 *	  Refuses foreign keys from local tables to distributed ones.
 */
#ifndef COLOCATE_LOCAL_KEYS_H
#define COLOCATE_LOCAL_KEYS_H

#include "catalog/objectaddress.h"

extern void local_keys_init(void);

/* Has a constraint checked when the transaction commits.  Ignores any other object. */
extern void local_keys_watch(const ObjectAddress *object);

#endif
