/*
 * replay.h
 *	  Repeats a statement that another node has propagated as text.
 */
#ifndef COLOCATE_REPLAY_H
#define COLOCATE_REPLAY_H

#include "nodes/plannodes.h"

extern void replay_init(void);

/* Parses and runs one statement from another node, without event triggers. */
extern PlannedStmt *replay_parse(const char *sql);
extern void replay_run(PlannedStmt *statement, const char *sql);

/* Whether this backend is inside replay_run(). */
extern bool replaying(void);

/* For hooks.c. */
extern bool replay_permits_query(bool raise_error);

#endif
