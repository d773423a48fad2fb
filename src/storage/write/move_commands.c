/*
 * move_commands.c
 *	  The command ids under which rows move with their parent, and what a primary reads from them.
 *
 * No other write has these ids, so a row's header tells whether it has merely
 * moved.  That costs no memory for each row, and follows every rollback.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"

#include "base/util/transaction_hash.h"
#include "storage/write/write.h"

typedef struct Command
{
	CommandId cid;
	TransactionId xid; /* of its subtransaction */
} Command;

static TransactionHash movers = {"colocate move commands", sizeof(CommandId), sizeof(Command)};
static TransactionHash carriers = {"colocate carriers", sizeof(CommandId), sizeof(Command)};

/* A session never learns which ids a job took before it failed, and uses them for other writes. */
static bool
has_command(TransactionHash *commands, CommandId cid)
{
	const Command *command = transaction_hash_find(commands, &cid);

	return command != NULL && TransactionIdIsCurrentTransactionId(command->xid);
}

static CommandId
next_command(void)
{
	GetCurrentCommandId(true);
	CommandCounterIncrement();
	return GetCurrentCommandId(true);
}

/* A command cannot move the rows, or change the entries, that it wrote itself. */
CommandId
move_commands_take(void)
{
	CommandId cid;

	(void) next_command();
	cid = next_command();
	(void) next_command();
	return cid;
}

void
move_command_add(RowOpKind kind, CommandId cid)
{
	Command *command = transaction_hash_enter(kind == OP_DELETE ? &movers : &carriers, &cid);

	command->xid = GetCurrentTransactionId();
}

bool
is_move_command(CommandId cid)
{
	return has_command(&movers, cid);
}

CommandId
row_written_by(HeapTupleHeader row)
{
	CommandId cid;

	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row)))
		return InvalidCommandId;
	cid = HeapTupleHeaderGetCmin(row);
	return has_command(&carriers, cid) ? InvalidCommandId : cid;
}

RowMove
row_move(HeapTupleHeader row)
{
	/* The mark outlasts a move that was rolled back, and some ways of locking the row. */
	if (!HeapTupleHeaderIndicatesMovedPartitions(row) || HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
		return NOT_MOVED;
	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row)))
		return MOVED_BY_OTHER;
	return is_move_command(HeapTupleHeaderGetCmax(row)) ? MOVED_WITH_PARENT : MOVED_BY_UPDATE;
}
