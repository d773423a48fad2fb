/*
 * internal.h
 *	  What the files of zone/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_ZONE_INTERNAL_H
#define COLOCATE_ZONE_INTERNAL_H

#include "utils/array.h"

#include "ddl/zone/zone.h"

/* --- node_filter.c */

/* Ignite's filter that every node passes.  It is stored as NULL. */
#define ANY_NODE_FILTER "$..*"

/* --- storage_profile.c */

/* From "a, b" to an array literal.  Raises an error if some node lacks one of the tablespaces. */
extern char *storage_profiles_check(const char *names);

/* --- zone_options.c */

/* The array alternates between name and value. */
extern ZoneOptions zone_options_parse(ArrayType *array);

/* From the arguments of colocate.create_zone() or alter_zone().  NULL is not given. */
extern ZoneOptions zone_options_of_call(FunctionCallInfo fcinfo, bool creating);

#endif
