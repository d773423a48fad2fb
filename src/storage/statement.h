/*
 * statement.h
 *	  Ties buffered writes to the statement, subtransaction and user that made them.
 */
#ifndef COLOCATE_STATEMENT_H
#define COLOCATE_STATEMENT_H

#include "storage/workspace.h"

extern void statement_init(void);

/* How the access method enters the workspace.  It ends with workspace_leave(). */
extern OpenTable *storage_enter(Relation shell);
extern OpenTable *storage_enter_to_write(Relation shell, CommandId cid);

/* Whether a running command's RETURNING asks for ctid, xmin or the like. */
extern bool command_returns_system_columns(CommandId cid);

#endif
