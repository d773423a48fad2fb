/*
 * ddl_lock.h
 *	  The one lock under which the cluster's shared objects change.
 */
#ifndef COLOCATE_DDL_LOCK_H
#define COLOCATE_DDL_LOCK_H

#include "remote/request.h"

extern void ddl_lock_init(void);

/*
 * Takes the lock until the end of the transaction, and fails naming any member
 * that is down.  Call it before locking a shared object.  Cheap when repeated.
 */
extern void ddl_lock_acquire(void);

/* For a statement that may turn out to be local: does nothing while a member is down. */
extern void ddl_lock_acquire_if_possible(void);

/* Every member but this node. */
extern NodeSet other_nodes(void);

/* Fails naming a member that is down.  The purpose starts a sentence. */
extern void require_all_nodes(const char *purpose);

#endif
