/*
 * ddl_lock.h
 *	  The one lock under which the cluster's shared objects change.
 */
#ifndef COLOCATE_DDL_LOCK_H
#define COLOCATE_DDL_LOCK_H

#include "storage/lock.h"

#include "network/link/request.h"

extern void ddl_lock_init(void);

/* Whether this transaction has had the lock on this node, even in a savepoint that is gone. */
extern bool ddl_lock_was_held_here(void);

/*
 * Takes the lock until the end of the transaction, and fails naming any member
 * that is down.  Call it before locking a shared object.  Cheap when repeated.
 */
extern void ddl_lock_acquire(void);

/* For a statement that may turn out to be local: does nothing while a member is missing. */
extern void ddl_lock_acquire_if_possible(void);

/*
 * The same among the nodes that are not fenced, for work that leaves the schema
 * alone.  Returns false if the lock is taken and "wait" is not set.
 */
extern bool ddl_lock_acquire_for_placement(bool wait);

/* For a fenced node that is coming back: the lock here, if it is free. */
extern bool ddl_lock_try_here(void);

extern bool is_ddl_lock(const LOCKTAG *tag);

extern bool ddl_lock_is_taken(void);

/* Whether another transaction waits for this one's lock. */
extern bool ddl_lock_is_awaited(void);

/* Whether a prepared transaction holds it here. */
extern bool ddl_lock_is_prepared(void);

/* Ends the session that holds it here, which is doomed once a node has been fenced. */
extern void ddl_lock_evict_holder(void);

/* Every node but this one. */
extern NodeSet other_nodes(void);

/* Fails naming a member that is down or fenced.  The purpose starts a sentence. */
extern void require_all_nodes(const char *purpose);

/* Refuses to commit DDL that a node, fenced since the lock was taken, would miss. */
extern void ddl_lock_check_members(void);
extern void ddl_lock_abort_level(void);
extern void ddl_lock_reset(void);

#endif
