/*
 * statement.h
 *	  Ties buffered writes to the statement, subtransaction and user that made them.
 */
#ifndef COLOCATE_STATEMENT_H
#define COLOCATE_STATEMENT_H

extern void statement_init(void);

/* Whether a running command's RETURNING asks for ctid, xmin or the like. */
extern bool command_returns_system_columns(CommandId cid);

/* For a write that the planner has sent to the nodes, where its executor queues no trigger. */
extern void command_set_on_nodes(CommandId cid);
extern bool command_runs_on_nodes(CommandId cid);

/* Finishes the writes that a subtransaction has buffered, while it can still fail. */
extern void statement_finish_level(int nest_level);
extern void statement_reset(void);

#endif
