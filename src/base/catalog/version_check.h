/*
 * version_check.h
 *	  Whether the loaded library fits the extension in this database.
 */
#ifndef COLOCATE_VERSION_CHECK_H
#define COLOCATE_VERSION_CHECK_H

#include "base/util/utility_call.h"

/* Shows the library's version.  Every release reports it at login, where other nodes look first. */
#define VERSION_SETTING "colocate.version"

extern void version_check_init(void);

/* For hooks.c. */
extern void version_check_utility(UtilityCall *call);

#endif
