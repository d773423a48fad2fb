/*
 * referential_actions.h
 *	  Carries out what foreign keys do about removed rows, for many rows at a time.
 */
#ifndef COLOCATE_REFERENTIAL_ACTIONS_H
#define COLOCATE_REFERENTIAL_ACTIONS_H

#include "nodes/execnodes.h"

/* Called before a statement's AFTER triggers fire. */
extern void referential_actions_intercept(EState *estate);

#endif
