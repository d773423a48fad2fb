/*
 * internal.h
 *	  What the files of commit/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_COMMIT_INTERNAL_H
#define COLOCATE_COMMIT_INTERNAL_H

#include "nodes/parsenodes.h"

#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"

/* --- finality.c: Makes a commit final although one of its writers is missing. */

extern void finality_init(void);

/* Whether no fence can undo a transaction that these of its nodes have committed. */
extern bool is_final_among(const GlobalXact *global, NodeSet committed);

/* --- participant.c: Ends a link backend's transaction as its coordinator says. */

extern void participant_init(void);

/* For hooks.c. */
extern void participant_reserve_gids(const Query *query);

#endif
