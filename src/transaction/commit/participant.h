/*
 * participant.h
 *	  Ends a link backend's transaction as its coordinator says.
 */
#ifndef COLOCATE_PARTICIPANT_H
#define COLOCATE_PARTICIPANT_H

#include "nodes/parsenodes.h"

extern void participant_init(void);

/* For hooks.c. */
extern void participant_reserve_gids(const Query *query);

#endif
