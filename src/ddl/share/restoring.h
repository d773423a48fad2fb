/*
 * restoring.h
 *	  Tells a session that restores a dump from any other.
 */
#ifndef COLOCATE_RESTORING_H
#define COLOCATE_RESTORING_H

#include "catalog/namespace.h"
#include "utils/guc.h"

/* Every dump begins with these settings, and so does each connection of pg_restore. */
static inline bool
session_is_restoring(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

#endif
