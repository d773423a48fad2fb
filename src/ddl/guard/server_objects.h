/*
 * server_objects.h
 *	  Refuses a change of a shared role or a member's database that would miss some nodes.
 */
#ifndef COLOCATE_SERVER_OBJECTS_H
#define COLOCATE_SERVER_OBJECTS_H

#include "catalog/objectaddress.h"

typedef struct ServerChange ServerChange;

extern void server_objects_init(void);

/* Before any utility statement, in any database.  NULL if it changes nothing of the kind. */
extern ServerChange *server_change_note(Node *statement);

/* After the statement, so that PostgreSQL has checked the user's rights.  Takes NULL too. */
extern void server_change_check(const ServerChange *change);

/* Before an object's definition is read for other nodes.  Ignores all but roles and databases. */
extern void server_object_hold(const ObjectAddress *object);

#endif
