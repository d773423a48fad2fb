/*
 * relocation_commands.c
 *	  The command ids under which rows relocate with their parent, and what a primary reads from
 *them.
 *
 * No other write has these ids, so a row's header tells whether it has merely
 * relocated.  That costs no memory for each row, and follows every rollback.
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

static TransactionHash deleters = {"colocate relocation commands", sizeof(CommandId),
								   sizeof(Command)};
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

/* A command cannot relocate the rows, or change the entries, that it wrote itself. */
CommandId
relocation_commands_take(void)
{
	CommandId cid;

	(void) next_command();
	cid = next_command();
	(void) next_command();
	return cid;
}

void
relocation_command_add(RowOpKind kind, CommandId cid)
{
	Command *command = transaction_hash_enter(kind == OP_DELETE ? &deleters : &carriers, &cid);

	command->xid = GetCurrentTransactionId();
}

bool
is_relocation_command(CommandId cid)
{
	return has_command(&deleters, cid);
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

Relocation
row_relocation(HeapTupleHeader row)
{
	/* The mark outlasts a relocation that was rolled back, and some ways of locking the row. */
	if (!HeapTupleHeaderIndicatesMovedPartitions(row) || HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
		return NOT_RELOCATED;
	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row)))
		return RELOCATED_BY_OTHER;
	return is_relocation_command(HeapTupleHeaderGetCmax(row)) ? RELOCATED_WITH_PARENT
															  : RELOCATED_BY_UPDATE;
}
