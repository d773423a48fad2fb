/*
 * command_tag.h
 *	  Tells the client CREATE ZONE, and not CALL, when such a statement completes.
 */
#ifndef COLOCATE_COMMAND_TAG_H
#define COLOCATE_COMMAND_TAG_H

#include "base/util/utility_call.h"

/* For hooks.c. */
extern void command_tag_utility(UtilityCall *call);

#endif
