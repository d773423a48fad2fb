/*
 * guard.h
 *	  Refusing the changes that would leave nodes unlike each other.
 *
 * Each file refuses one kind of change.  Roles and databases belong to a whole server, so the
 * checks for those ask membership_probe.c which of its databases are members of a cluster.
 */
#ifndef COLOCATE_GUARD_H
#define COLOCATE_GUARD_H

#include "catalog/objectaddress.h"

/* --- local_keys.c: Refuses foreign keys between local tables and distributed ones. */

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

/* --- publications.c: Keeps the cluster's tables out of logical replication's publications. */

/*
 * Fails if a publication on this node covers a table of ours, and keeps any
 * from doing so until the transaction ends.  Call it after making such a table,
 * or moving one to another schema.
 */
extern void publications_check(void);

/* --- server_objects.c
 * Refuses a change of a shared role or a member's database that would miss some nodes.
 */

typedef struct ServerChange ServerChange;

/* Before any utility statement, in any database.  NULL if it changes nothing of the kind. */
extern ServerChange *server_change_note(Node *statement);

/* After the statement, so that PostgreSQL has checked the user's rights.  Takes NULL too. */
extern void server_change_check(const ServerChange *change);

/* Before an object's definition is read for other nodes.  Ignores all but roles and databases. */
extern void server_object_hold(const ObjectAddress *object);

#endif
