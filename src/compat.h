/*
 * compat.h
 *	  The differences between PostgreSQL 15, 16, 17 and 18.
 */
#ifndef COLOCATE_COMPAT_H
#define COLOCATE_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "colocate needs PostgreSQL 15, 16, 17 or 18"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Catalogs and DDL */

/* Parser */

/* Processes, connections and transactions */

/* Storage */

#if PG_VERSION_NUM >= 160000
#define range_from_bounds(type, lower, upper, empty)                                               \
	range_serialize(type, lower, upper, empty, NULL)
#else
#define range_from_bounds(type, lower, upper, empty) range_serialize(type, lower, upper, empty)
#endif

/* Planner and executor */

#endif
