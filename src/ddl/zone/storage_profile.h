/*
 * storage_profile.h
 *	  Ignite's storage profiles, which are tablespaces here.
 */
#ifndef COLOCATE_STORAGE_PROFILE_H
#define COLOCATE_STORAGE_PROFILE_H

#include "base/catalog/catalog_cache.h"

/* The profile that stands for the database's default tablespace. */
#define DEFAULT_PROFILE "default"

/* From "a, b" to an array literal.  Raises an error if some node lacks one of the tablespaces. */
extern char *storage_profiles_check(const char *names);

/*
 * Puts a table that is still local in the tablespace of one of the zone's
 * profiles.  NULL means the first, unless the table has a tablespace already.
 */
extern void storage_profile_apply(Oid relid, const Zone *zone, const char *profile);

#endif
