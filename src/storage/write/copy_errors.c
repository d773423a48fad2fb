/*
 * copy_errors.c
 *	  Makes an error of COPY name the line that one server would name.
 *
 * PostgreSQL checks a row's indexes while it still knows the line.  We check them later, and maybe
 * on another node, so the line goes wherever the row goes.  Several nodes may then find violations,
 * of which the one with the lowest line is reported.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "network/codec/codec.h"
#include "storage/write/internal.h"

/* PostgreSQL quotes 100 bytes of a line, and looks at the character after them. */
#define QUOTED_LENGTH (100 + MAX_MULTIBYTE_CHAR_LEN)

#define COPY_BATCH 1000

/* The layout of copyfrom.c's private CopyMultiInsertBuffer, whose slots are the batch. */
typedef struct CopyBatch
{
	TupleTableSlot *rows[COPY_BATCH];
	ResultRelInfo *result_rel;
	struct BulkInsertStateData *state;
	int count;
	uint64 numbers[COPY_BATCH];
} CopyBatch;

RunningCopy *running_copy;

/* COPY's error context is the innermost just when COPY itself calls, and not a trigger. */
static CopyFromState
calling_copy(Relation shell, uint8 *depth)
{
	CopyFromState copy;

	if (running_copy == NULL || error_context_stack == NULL ||
		error_context_stack->callback != CopyFromErrorCallback)
		return NULL;
	copy = error_context_stack->arg;
	*depth = 0;
	for (Oid table = RelationGetRelid(shell); table != RelationGetRelid(copy->rel); (*depth)++)
	{
		if (!get_rel_relispartition(table))
			return NULL;
		table = get_partition_parent(table, true);
	}
	running_copy->has_rows = true;
	return copy;
}

CopyLine *
copy_lines_of_batch(Relation shell, TupleTableSlot **rows, int count,
					struct BulkInsertStateData *state)
{
	const CopyBatch *batch = (const CopyBatch *) rows;
	CopyLine *lines;
	uint8 depth;

	if (calling_copy(shell, &depth) == NULL || batch->state != state || batch->count != count)
		return NULL;
	lines = palloc0(count * sizeof(CopyLine));
	for (int i = 0; i < count; i++)
		lines[i] = (CopyLine){.number = batch->numbers[i], .depth = depth};
	return lines;
}

CopyLine *
copy_line_of_row(Relation shell)
{
	uint8 depth;
	CopyFromState copy = calling_copy(shell, &depth);
	CopyLine *line;

	if (copy == NULL)
		return NULL;
	line = palloc0(sizeof(CopyLine));
	line->number = copy->cur_lineno;
	line->depth = depth;
	if (copy->line_buf_valid && !copy->opts.binary)
	{
		line->text = copy->line_buf.data;
		line->length = Min(copy->line_buf.len, QUOTED_LENGTH);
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

/* It is looked up ahead, since an error may come with a page locked. */
static const char *
ancestor_name(OpenTable *table, int depth)
{
	Oid relid = table->dist->is_directory ? table->dist->directory_of : table->dist->relid;

	if (table->ancestor_depth != depth)
	{
		for (int i = 0; i < depth; i++)
			relid = get_partition_parent(relid, true);
		namestrcpy(&table->ancestor, get_rel_name(relid));
		table->ancestor_depth = depth;
	}
	return NameStr(table->ancestor);
}

void
copy_line_enter(CopyLineScope *scope, const CopyLine *line, OpenTable *table)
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
	scope->table = line->depth == 0 ? table->name : ancestor_name(table, line->depth);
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

/*
 * A primary's answer to rows of COPY that violate a constraint
 *
 * An error would roll the node back at once.  But the entries of global indexes
 * follow their rows, so those of earlier lines may be still to come, and have to
 * be checked against what the node has written.  The violation therefore goes
 * back as the reply to this and every later batch, and the transaction stays as
 * it is until the coordinator, which always raises it, rolls it back.
 */

/* In the memory of its subtransaction. */
typedef struct Violation
{
	SubTransactionId subtransaction;
	uint64 line;
	StringInfoData error;
} Violation;

static Violation *violation;

/* These two are raised between the steps of an index, with no page locked. */
static bool
caught_violation_in_copy(void)
{
	return error_rank != 0 && (geterrcode() == ERRCODE_UNIQUE_VIOLATION ||
							   geterrcode() == ERRCODE_EXCLUSION_VIOLATION);
}

static void
note_violation(void)
{
	MemoryContextSwitchTo(CurTransactionContext);
	if (violation == NULL)
	{
		violation = palloc0(sizeof(Violation));
		violation->subtransaction = GetCurrentSubTransactionId();
		violation->line = PG_UINT64_MAX;
	}
	if (error_rank <= violation->line)
	{
		violation->line = error_rank;
		initStringInfo(&violation->error);
		error_write(&violation->error, CopyErrorData());
	}
	error_rank = 0;
	FlushErrorState();
}

/* A batch is in the order of its lines. */
static bool
may_violate_earlier(StringInfo body)
{
	StringInfoData in = *body;
	RecordHeader header;

	if (in.cursor == in.len)
		return false;
	header = record_read_header(&in);
	return header.has_line && record_read_line(&in, &header, in.cursor).number <= violation->line;
}

static void
try_to_serve(void (*serve)(StringInfo body, StringInfo reply), StringInfo body, StringInfo reply)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		serve(body, reply);
	}
	PG_CATCH();
	{
		if (!caught_violation_in_copy())
			PG_RE_THROW();
		note_violation();
		MemoryContextSwitchTo(context);
	}
	PG_END_TRY();
}

void
serve_noting_violation(void (*serve)(StringInfo body, StringInfo reply), StringInfo body,
					   StringInfo reply)
{
	pq_sendbyte(reply, false);
	if (violation == NULL || may_violate_earlier(body))
		try_to_serve(serve, body, reply);
	if (violation == NULL)
		return;

	resetStringInfo(reply);
	pq_sendbyte(reply, true);
	appendBinaryStringInfo(reply, violation->error.data, violation->error.len);
}

bool
copy_violation_pending(void)
{
	return violation != NULL;
}

void
copy_violation_raise(StringInfo reply)
{
	if (!pq_getmsgbyte(reply))
		return;

	/* It names its own line. */
	if (running_copy != NULL)
		error_context_stack = running_copy->callers_context;
	error_raise(reply);
}

void
copy_violation_refuse_commit(void)
{
	if (violation != NULL)
		elog(ERROR, "cannot commit rows that violate a constraint");
}

void
copy_violation_abort(int nest_level)
{
	if (violation != NULL &&
		(nest_level == 0 || violation->subtransaction >= GetCurrentSubTransactionId()))
		violation = NULL;
}
