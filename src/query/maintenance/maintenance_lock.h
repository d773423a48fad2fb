/*
 * maintenance_lock.h
 *	  Locks a table on several nodes for VACUUM, ANALYZE or a check.
 */
#ifndef COLOCATE_MAINTENANCE_LOCK_H
#define COLOCATE_MAINTENANCE_LOCK_H

#include "storage/lockdefs.h"

#include "base/catalog/catalog_cache.h"

extern void maintenance_lock_init(void);

/*
 * The locks last to the end of the transaction.  Returns NULL, and holds
 * none, if the table has been dropped or if "options" has VACOPT_SKIP_LOCKED
 * and a lock is not free.
 */
extern const DistTable *maintenance_lock(int table_id, NodeSet nodes, LOCKMODE mode,
										 bits32 options);

extern void maintenance_unlock(int table_id, NodeSet nodes, LOCKMODE mode);

#endif
