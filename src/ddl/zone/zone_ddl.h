/*
 * zone_ddl.h
 *	  Creates, alters and drops zones.
 */
#ifndef COLOCATE_ZONE_DDL_H
#define COLOCATE_ZONE_DDL_H

#include "base/catalog/catalog_cache.h"
#include "ddl/zone/zone_options.h"

/* Raises an error if there is no such zone. */
extern const Zone *zone_named(const char *name);

extern const Zone *zone_default(void);

/* The zone shared by tables that ask for these numbers.  The caller holds the DDL lock. */
extern const Zone *zone_implicit(ZoneOptions options);

/*
 * Creates a zone with exactly these options, or gives them to one that has no
 * tables.  The caller holds the DDL lock.
 */
extern void zone_define(const char *name, ZoneOptions options, const char *owner);

extern void zone_set_default(const char *name, bool if_exists);

#endif
