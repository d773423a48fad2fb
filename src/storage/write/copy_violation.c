/*
 * copy_violation.c
 *	  A primary's answer to rows of COPY that violate a constraint.
 *
 * An error would roll the node back at once.  But the entries of global indexes
 * follow their rows, so those of earlier lines may be still to come, and have to
 * be checked against what the node has written.  The violation therefore goes
 * back as the reply to this and every later batch, and the transaction stays as
 * it is until the coordinator, which always raises it, rolls it back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "network/codec/codec.h"
#include "storage/write/internal.h"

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
