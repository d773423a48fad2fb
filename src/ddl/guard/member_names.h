/*
 * member_names.h
 *	  Keeps the names by which other nodes reach a member: its database's and the link role's.
 */
#ifndef COLOCATE_MEMBER_NAMES_H
#define COLOCATE_MEMBER_NAMES_H

#include "base/util/utility_call.h"

/* For hooks.c. */
extern void member_names_utility(UtilityCall *call);

#endif
