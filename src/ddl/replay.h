/*
 * replay.h
 *	  Repeats a statement that another node has propagated as text.
 */
#ifndef COLOCATE_REPLAY_H
#define COLOCATE_REPLAY_H

#include "nodes/plannodes.h"

extern void replay_init(void);

/* Parses and runs one statement from another node, without event triggers. */
extern PlannedStmt *parse_carried(const char *sql);
extern void run_carried(PlannedStmt *statement, const char *sql);

/* Whether this backend is inside run_carried(). */
extern bool running_carried(void);

/* For hooks.c. */
extern bool replay_permits_query(bool raise_error);

#endif
