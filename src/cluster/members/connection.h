/*
 * connection.h
 *	  Plain SQL on a server that need not be a member, with interruptible waits.
 */
#ifndef COLOCATE_CONNECTION_H
#define COLOCATE_CONNECTION_H

#include "network/link/command.h"

typedef struct Connection Connection;

/*
 * The database defaults to one of this database's name.  "node" is the name
 * that errors give the server.  The connection closes with the current memory
 * context at the latest.
 */
extern Connection *connection_open(const char *node, const char *conninfo);

/*
 * Runs a statement, or several if there are no arguments.  Returns the last
 * one's CommandRows, or raises the server's error.
 */
extern List *connection_run(Connection *connection, const char *sql, int nargs,
							const char *const *args);

extern void connection_close(Connection *connection);

#endif
