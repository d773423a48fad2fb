/*
 * internal.h
 *	  What the files of settings/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SETTINGS_INTERNAL_H
#define COLOCATE_SETTINGS_INTERNAL_H

#include "network/settings/settings.h"

/* --- assign_hooks.c: Hooks that note when a setting is assigned. */

#define TYPE_BIT(type) (1 << (type))

/* A hook is not told whose it is, so it only adds the bit of its variable's type. */
extern int assigned_types;

/* May be repeated.  Returns false for the rare variable that cannot have one. */
extern bool assign_hook_install(Variable *variable);

#endif
