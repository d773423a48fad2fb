/*
 * copy_line.c
 *	  The line of COPY's input that a row came from, which goes wherever the row goes.
 *
 * PostgreSQL checks a row's indexes while it still knows the line.  We check
 * them later, and maybe on another node.
 */
#include "postgres.h"

#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"

#include "network/codec/codec.h"
#include "storage/write/write.h"

/* PostgreSQL quotes 100 bytes of a line, and looks at the character after them. */
#define QUOTED_LENGTH (100 + MAX_MULTIBYTE_CHAR_LEN)
#define NO_TEXT 0xff

#define COPY_BATCH 1000

/* The layout of copyfrom.c's private CopyMultiInsertBuffer, whose slots are the batch. */
typedef struct CopyBatch
{
	TupleTableSlot *rows[COPY_BATCH];
	ResultRelInfo *target;
	struct BulkInsertStateData *state;
	int count;
	uint64 numbers[COPY_BATCH];
} CopyBatch;

RunningCopy *running_copy;

/* COPY's error context is the innermost just when COPY itself calls, and not a trigger. */
static CopyFromState
calling_copy(Relation shell)
{
	CopyFromState copy;

	if (running_copy == NULL || error_context_stack == NULL ||
		error_context_stack->callback != CopyFromErrorCallback)
		return NULL;
	copy = error_context_stack->arg;
	if (copy->rel != shell)
		return NULL;
	running_copy->has_rows = true;
	return copy;
}

CopyLine *
copy_lines_of_batch(Relation shell, TupleTableSlot **rows, int count,
					struct BulkInsertStateData *state)
{
	const CopyBatch *batch = (const CopyBatch *) rows;
	CopyLine *lines;

	if (calling_copy(shell) == NULL || batch->state != state || batch->count != count)
		return NULL;
	lines = palloc0(count * sizeof(CopyLine));
	for (int i = 0; i < count; i++)
		lines[i].number = batch->numbers[i];
	return lines;
}

CopyLine *
copy_line_of_row(Relation shell)
{
	CopyFromState copy = calling_copy(shell);
	CopyLine *line;

	if (copy == NULL)
		return NULL;
	line = palloc0(sizeof(CopyLine));
	line->number = copy->cur_lineno;
	if (copy->line_buf_valid && !copy->opts.binary)
	{
		line->text = copy->line_buf.data;
		line->length = Min(copy->line_buf.len, QUOTED_LENGTH);
	}
	return line;
}

void
copy_line_write(StringInfo out, const CopyLine *line)
{
	if (line->text != NULL)
		pq_sendbytes(out, line->text, line->length);
	pq_sendint64(out, line->number);
	pq_sendbyte(out, line->text != NULL ? line->length : NO_TEXT);
}

CopyLine
copy_line_read(StringInfo in, int end)
{
	CopyLine line = {0};
	int start = end - copy_line_size(&line);
	int length;

	in->cursor = start;
	line.number = pq_getmsgint64(in);
	length = pq_getmsgbyte(in);
	if (length != NO_TEXT)
	{
		line.text = in->data + start - length;
		line.length = length;
	}
	return line;
}

/* PostgreSQL words it, in the session's language. */
static void
describe_line(void *arg)
{
	CopyLineScope *scope = arg;
	CopyFromStateData copy = {.cur_relname = scope->table, .cur_lineno = scope->line->number};

	if (scope->line->text != NULL)
	{
		initStringInfo(&copy.line_buf);
		appendBinaryStringInfo(&copy.line_buf, scope->line->text, scope->line->length);
		copy.line_buf_valid = true;
	}
	CopyFromErrorCallback(&copy);
}

void
copy_line_enter(CopyLineScope *scope, const CopyLine *line, const char *table)
{
	scope->replaced = error_context_stack;
	scope->line = line;
	if (line->number == 0)
		return;

	/* What COPY has begun since, with a later line or a trigger, is no part of the context. */
	scope->callback = (ErrorContextCallback){
		.previous = running_copy ? running_copy->callers_context : error_context_stack,
		.callback = describe_line,
		.arg = scope};
	scope->table = table;
	error_context_stack = &scope->callback;
	error_rank = line->number;
}

void
copy_line_leave(CopyLineScope *scope)
{
	error_context_stack = scope->replaced;
	if (scope->line->number != 0)
		error_rank = 0;
}
