/*
 * version_check.h
 *	  Whether the loaded library fits the extension in this database.
 */
#ifndef COLOCATE_VERSION_CHECK_H
#define COLOCATE_VERSION_CHECK_H

#include "utility_call.h"

/* Shows the library's version.  Every release reports it at login, where other nodes look first. */
#define VERSION_SETTING "colocate.version"

extern char *library_version;

extern void version_check_init(void);

/* These three are for a database that has the extension.  The first reads none of its tables. */
extern bool extension_has_library_version(void);

/* Adds the catalog's format to that, and is cached. */
extern bool versions_match(void);

extern void report_version_mismatch(int elevel);

/* For hooks.c. */
extern void version_check_utility(UtilityCall *call);

#endif
