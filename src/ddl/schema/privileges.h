/*
 * privileges.h
 *	  Copies access control lists between nodes, grantors and all.
 */
#ifndef COLOCATE_PRIVILEGES_H
#define COLOCATE_PRIVILEGES_H

#include "catalog/objectaddress.h"

typedef struct Privileges
{
	AttrNumber attnum; /* zero for the object itself */
	const char *acl;   /* as text, which names the roles; NULL for the default */
} Privileges;

/* InvalidOid for a kind of object that has none. */
extern Oid object_owner(const ObjectAddress *object);

/* One entry for the object and one for each column; none if it has no privileges. */
extern List *privileges_of(const ObjectAddress *object);
extern void privileges_set(const ObjectAddress *object, List *privileges);

#endif
