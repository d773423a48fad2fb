/*
 * zone_ddl.h
 *	  Creates and drops zones.
 */
#ifndef COLOCATE_ZONE_DDL_H
#define COLOCATE_ZONE_DDL_H

#include "catalog/catalog_cache.h"

/* Raises an error if there is no such zone. */
extern const Zone *zone_named(const char *name);

extern const Zone *zone_default(void);

/* Some table of the zone, or NULL. */
extern const DistTable *zone_any_table(const Zone *zone);

/* Places a zone that has no tables on the current members, afresh. */
extern void zone_spread(const Zone *zone);

#endif
