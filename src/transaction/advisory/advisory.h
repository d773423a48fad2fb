/*
 * advisory.h
 *	  Advisory locks that span the cluster.
 *
 * acquire.c stands in for pg_advisory_lock() and its relatives, and takes a lock in several steps.
 * lock_step.c carries out each step on its node.  daemon/lock_holders.c ends the holders on a node
 * that the others may stop asking.
 */
#ifndef COLOCATE_ADVISORY_H
#define COLOCATE_ADVISORY_H

#include "storage/lock.h"

/* Whether it is one of the locks that lock_step.c takes on behalf of an advisory lock. */
extern bool is_auxiliary_lock(const LOCKTAG *tag);

/*
 * For the transaction that removes an unfenced node.  Ends the holders there, and lets no
 * new one through until the transaction has ended.
 */
extern void advisory_locks_close(int node);

/*
 * For the transaction that adds a node.  Raises an error if a lock would then have two holders,
 * and lets no new one through that could, until the transaction has ended.
 */
extern void advisory_locks_merge(int newcomer);

#endif
