/*
 * move_commands.h
 *	  The command ids under which rows move with their parent, and what a primary reads from them.
 */
#ifndef COLOCATE_MOVE_COMMANDS_H
#define COLOCATE_MOVE_COMMANDS_H

#include "storage/write/row_op.h"

/*
 * Takes three command ids for a move, and returns the middle one.  That deletes
 * the rows, and inserts those that this transaction had written.
 */
extern CommandId move_commands_take(void);

/* Inserts the other rows, which are thereby known not to be of this transaction's making. */
#define move_carrier(cid) ((cid) -1)

/*
 * Locks and changes the copies for commands that are older than they are.  It
 * sees them, and comes before any command that may have changed them since.
 */
#define move_stand_in(cid) ((cid) + 1)

/* On a primary: notes a delete by a move, or an insert by its carrier. */
extern void move_command_add(RowOpKind kind, CommandId cid);
extern bool is_move_command(CommandId cid);

/* The command that has written a row of a leaf; invalid if another transaction really did. */
extern CommandId row_written_by(HeapTupleHeader row);

/* Who has taken a row of a leaf to another partition, provided that the row is gone. */
extern RowMove row_move(HeapTupleHeader row);

#endif
