/*
 * assign_hooks.h
 *	  Hooks that note when a setting is assigned.
 */
#ifndef COLOCATE_ASSIGN_HOOKS_H
#define COLOCATE_ASSIGN_HOOKS_H

#include "network/settings/variables.h"

#define TYPE_BIT(type) (1 << (type))

/* A hook is not told whose it is, so it only adds the bit of its variable's type. */
extern int assigned_types;

/* May be repeated.  Returns false for the rare variable that cannot have one. */
extern bool assign_hook_install(Variable *variable);

#endif
