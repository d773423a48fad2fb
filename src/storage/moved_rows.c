/*
 * moved_rows.c
 *	  Rows that moved with their parent while a trigger or a statement may still come for them.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/rel.h"

#include "storage/moved_rows.h"
#include "storage/row_cache.h"
#include "storage/transaction_hash.h"

typedef struct MovedRow
{
	RowKey key;
	ItemPointerData to;
} MovedRow;

static TransactionHash moved_rows = {"colocate moved rows", ROW_KEY_SIZE, sizeof(MovedRow)};
static TransactionHash move_commands = {"colocate move commands", sizeof(CommandId),
										sizeof(CommandId)};

void
moved_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to)
{
	RowKey key = {table->dist->id, from};

	((MovedRow *) transaction_hash_enter(&moved_rows, &key))->to = to;
}

bool
moved_row_follow(const OpenTable *table, ItemPointer tid)
{
	RowKey key = {table->dist->id, *tid};
	MovedRow *moved = transaction_hash_find(&moved_rows, &key);

	if (moved != NULL)
		*tid = moved->to;
	return moved != NULL;
}

void
move_command_add(CommandId cid)
{
	(void) transaction_hash_enter(&move_commands, &cid);
}

bool
is_move_command(CommandId cid)
{
	return transaction_hash_find(&move_commands, &cid) != NULL;
}

/* PostgreSQL would pass over the row as one that the user has changed. */
void
moved_row_refuse(Relation table)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot lock or change a row of \"%s\" that has moved with its parent",
				   RelationGetRelationName(table)),
			errdetail("This transaction has moved it since the statement or cursor began."),
			errhint("Insert or move the parent before or after that statement."));
}

void
moved_rows_write(StringInfo out)
{
	HASH_SEQ_STATUS scan;
	MovedRow *row;

	if (moved_rows.table == NULL)
		return;
	hash_seq_init(&scan, moved_rows.table);
	while ((row = hash_seq_search(&scan)) != NULL)
		appendBinaryStringInfo(out, (char *) row, sizeof(MovedRow));
	transaction_hash_reset(&moved_rows);
}

void
moved_rows_read(StringInfo in)
{
	while (in->cursor < in->len)
	{
		MovedRow row;

		pq_copymsgbytes(in, (char *) &row, sizeof(row));
		((MovedRow *) transaction_hash_enter(&moved_rows, &row.key))->to = row.to;
	}
}
