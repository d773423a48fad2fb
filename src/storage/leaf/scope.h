/*
 * scope.h
 *	  Narrows what statements see of one zone to one partition.
 */
#ifndef COLOCATE_SCOPE_H
#define COLOCATE_SCOPE_H

#include "base/catalog/catalog_cache.h"

#define NO_SCOPE (-1)

/* The caller sets NO_SCOPE again, also after an error. */
extern void scope_set(int zone, int partition);

/* The partition, or NO_SCOPE.  A foreign key's queries always see the whole zone. */
extern int scope_partition(void);
extern int scope_partition_in(int zone);

extern void scope_check_write(const DistTable *table, int partition);

#endif
