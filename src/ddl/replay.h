/*
 * replay.h
 *	  Repeats a statement on the other nodes, from its text.
 */
#ifndef COLOCATE_REPLAY_H
#define COLOCATE_REPLAY_H

#include "nodes/plannodes.h"

#include "remote/request.h"

extern void replay_init(void);

/* The text to repeat for a statement: the user's, unless that would ask for the node's settings. */
extern char *replay_text(Node *statement, char *sql);

/*
 * Runs a statement on all other nodes, as the current user and with the
 * session's settings.  Fails unless the wholes come out there as they are here.
 */
extern void replay(const char *sql, List *wholes);

extern void replay_as_superuser(const char *sql);

/* Runs a LOCK statement on one node. */
extern void replay_lock(const char *sql, int node);

/* Parses and runs one statement from another node, without event triggers. */
extern PlannedStmt *parse_carried(const char *sql);
extern void run_carried(PlannedStmt *statement, const char *sql);

/* Whether this backend is inside run_carried(). */
extern bool running_carried(void);

/* For hooks.c. */
extern bool replay_permits_query(bool raise_error);

#endif
