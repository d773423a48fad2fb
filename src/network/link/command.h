/*
 * command.h
 *	  The extension's own SQL, run on several nodes at once.
 */
#ifndef COLOCATE_COMMAND_H
#define COLOCATE_COMMAND_H

#include "nodes/pg_list.h"

#include "network/link/request.h"

typedef struct CommandRow
{
	int node;
	int nvalues;
	char **values; /* NULL for SQL's NULL */
} CommandRow;

/*
 * Runs one statement as a superuser with a pinned search_path, on this node
 * too if it is in the set.  Arguments are text, or NULL.  Returns CommandRows.
 */
extern List *command_run(NodeSet nodes, RequestEffect effect, const char *sql, int nargs,
						 const char *const *args);

extern void command_init(void);

#endif
