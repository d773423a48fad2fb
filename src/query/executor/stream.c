/*
 * stream.c
 *	  The rows of one node's run of a fragment, whether that node is this one or not.
 *
 * Another node makes its next batch while we read the last one, so a stream
 * holds two batches at most.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"

#include "query/executor/internal.h"
#include "storage/shell/shell.h"

/* What each node was last sent.  A node whose link has been replaced says that it lacks it. */
static int64 plans_sent[MAX_NODES][PLAN_SLOTS];

static bool
is_local(const Stream *stream)
{
	return stream->node == cluster_get()->self;
}

static bool
writes(const Stream *stream)
{
	return fragment_writes(stream->source->call.fragment);
}

Stream *
stream_create(const StreamSource *source, int node, Bitmapset *partitions)
{
	static int64 last_handle;
	Stream *stream = palloc0(sizeof(Stream));

	stream->source = source;
	stream->context = CurrentMemoryContext;
	stream->node = node;
	stream->partitions = partitions;
	stream->handle = node_unique_id(++last_handle);
	return stream;
}

Stream *
stream_of_rows(const Stream *ended, int nrows)
{
	Stream *stream = palloc(sizeof(Stream));

	Assert(ended->started && !ended->open);
	*stream = (Stream){.source = ended->source,
					   .node = ended->node,
					   .started = true,
					   .batch = ended->batch,
					   .rows_left = nrows,
					   .codec = ended->codec,
					   .slot = ended->slot};
	return stream;
}

static FragmentCall
stream_call(const Stream *stream)
{
	FragmentCall call = stream->source->call;

	call.partitions = stream->partitions;
	call.probes = stream->probes;
	return call;
}

static RequestEffect
stream_effect(const Stream *stream)
{
	if (writes(stream))
		return EFFECT_WRITES;
	return stream->source->call.fragment->rowMarks != NIL ? EFFECT_LOCKS : EFFECT_READS;
}

static void
send_handle(Stream *stream, RequestKind kind)
{
	StringInfoData body;

	Assert(stream->open && stream->pending == NULL);
	initStringInfo(&body);
	pq_sendint64(&body, stream->handle);
	stream->pending = request_send(stream->node, kind, stream_effect(stream), &body);
	pfree(body.data);
}

/*
 * A run starts at a cursor's first FETCH, which may be inside savepoints that began after DECLARE.
 * The cursor survives their rollback, so the node must not end the run with them.
 */
static int
subtransactions_to_outlive(const StreamSource *source)
{
	return GetCurrentTransactionNestLevel() -
		   (SubTransactionIsActive(source->subtransaction) ? source->nest_level : 1);
}

static void
crosscheck_write(StringInfo out, Snapshot crosscheck, int node)
{
	Cut *cut = crosscheck != InvalidSnapshot ? cut_for(crosscheck, false) : NULL;

	pq_sendbyte(out, cut != NULL);
	if (cut == NULL)
		return;
	cut_ensure(cut);
	cut_write(out, cut);
}

void
stream_request(Stream *stream)
{
	const StreamSource *source = stream->source;
	int64 *sent = &plans_sent[stream->node][source->fragment_id % PLAN_SLOTS];
	FragmentCall call = stream_call(stream);
	StringInfoData body;

	Assert(stream->pending == NULL);
	stream->requested = true;
	if (is_local(stream))
		return;

	initStringInfo(&body);
	pq_sendint64(&body, stream->handle);
	pq_sendint64(&body, source->fragment_id);
	pq_sendbyte(&body, *sent != source->fragment_id);
	if (*sent != source->fragment_id)
		plan_write(&body, call.fragment);
	pq_sendint32(&body, subtransactions_to_outlive(source));
	call_write(&body, &call);
	crosscheck_write(&body, call.crosscheck, stream->node);
	if (stream->cut_name == NULL)
	{
		stream->cut_name = makeStringInfo();
		cut_write(stream->cut_name, source->cut);
	}
	appendBinaryStringInfo(&body, stream->cut_name->data, stream->cut_name->len);

	stream->pending =
		request_send(stream->node, REQUEST_FRAGMENT_START, stream_effect(stream), &body);
	*sent = source->fragment_id;
	pfree(body.data);
}

static void
prepare_decoding(Stream *stream)
{
	stream->codec = row_codec_create(stream->source->row_type);
	stream->slot = MakeSingleTupleTableSlot(stream->source->row_type, &TTSOpsVirtual);
}

static BatchStatus
receive_batch(Stream *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(stream->context);
	Request *request = stream->pending;
	BatchHeader header;

	if (stream->batch != NULL)
		destroy_string(stream->batch);

	/* request_wait() frees the request and may raise an error, so neither pointer may stay. */
	stream->pending = NULL;
	stream->batch = NULL;
	stream->batch = request_wait(request);
	pq_copymsgbytes(stream->batch, (char *) &header, sizeof(BatchHeader));

	stream->open = header.status == BATCH_MORE;
	stream->rows_left = header.nrows;
	stream->error_at = header.status == BATCH_FAILED ? header.rows_end : 0;
	stream->rows_received += header.nrows;
	stream->bytes_received += header.rows_end - sizeof(BatchHeader);

	stream->batch->cursor = header.rows_end;
	if (header.status == BATCH_LAST)
		stream->report = report_read(stream->batch);
	if (header.status != BATCH_UNKNOWN_PLAN && writes(stream))
		changes_forward(stream->node, stream->batch);
	stream->batch->cursor = sizeof(BatchHeader);

	if (header.nrows > 0 && stream->codec == NULL)
		prepare_decoding(stream);
	MemoryContextSwitchTo(caller);
	return header.status;
}

/*
 * Lets the node make its next batch while we read this one, unless few rows are wanted, and with
 * two exceptions.
 *
 * A request that is pending when a savepoint is rolled back is discarded.  If the cursor is older
 * than the savepoint, it would go on without that batch of rows.
 *
 * A fragment that writes returns the changes for the backups with each batch.  While such a reply
 * lay unread, another request could change the same rows, and its changes would reach the backups
 * first.
 */
static void
ask_ahead(Stream *stream)
{
	if (stream->open && stream->pending == NULL && !is_local(stream) && !writes(stream) &&
		!stream->source->call.few_wanted &&
		GetCurrentSubTransactionId() == stream->source->subtransaction)
	{
		send_handle(stream, REQUEST_FRAGMENT_FETCH);
		requests_flush();
	}
}

/* This node answers in the same form as the others, but nothing of it counts as traffic. */
static void
run_local_probes(Stream *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(stream->context);
	FragmentCall call = stream_call(stream);
	BatchHeader header;

	stream->batch = makeStringInfo();
	probes_run(&call, cut_local_snapshot(stream->source->cut), stream->batch);
	pq_copymsgbytes(stream->batch, (char *) &header, sizeof(BatchHeader));
	stream->batch->cursor = header.rows_end;
	stream->report = report_read(stream->batch);
	prepare_decoding(stream);
	MemoryContextSwitchTo(caller);
}

void
stream_await_start(Stream *stream)
{
	BatchStatus status;

	if (!stream->requested)
		stream_request(stream);
	stream->started = true;
	if (is_local(stream) && stream->probes != NULL)
	{
		run_local_probes(stream);
		return;
	}
	if (is_local(stream))
	{
		MemoryContext caller = MemoryContextSwitchTo(stream->context);
		FragmentCall call = stream_call(stream);

		stream->local_run = fragment_start(&call, cut_local_snapshot(stream->source->cut));
		stream->open = stream->local_run != NULL;
		stream->wrong_hint = !stream->open;
		MemoryContextSwitchTo(caller);
		return;
	}

	while ((status = receive_batch(stream)) == BATCH_UNKNOWN_PLAN)
	{
		memset(plans_sent[stream->node], 0, sizeof(plans_sent[0]));
		stream_request(stream);
	}
	stream->wrong_hint = status == BATCH_WRONG_HINT;
}

static void
close_local(Stream *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(stream->context);

	stream->open = false;
	stream->report = fragment_end(stream->local_run);
	stream->local_run = NULL;
	if (writes(stream))
	{
		StringInfoData changes;

		initStringInfo(&changes);
		changes_write(&changes);
		changes_forward(stream->node, &changes);
	}
	MemoryContextSwitchTo(caller);
}

void
stream_read_ahead(Stream *stream)
{
	if (!is_local(stream) || stream->source->call.defers_errors)
		return;
	Assert(stream->source->call.hinted == NULL);
	stream_await_start(stream);
	prepare_decoding(stream);
	stream->batch = makeStringInfo();
	if (!batch_fill(stream->batch, first_batch_bytes(&stream->source->call), stream->local_run,
					stream->codec, &stream->rows_left))
		close_local(stream);
}

TupleTableSlot *
stream_next(Stream *stream)
{
	if (!stream->started)
		stream_await_start(stream);
	if (stream->local_run != NULL && stream->rows_left == 0)
	{
		TupleTableSlot *row = fragment_next(stream->local_run);

		if (row == NULL)
			close_local(stream);
		return row;
	}

	while (stream->rows_left == 0)
	{
		if (stream->error_at != 0)
		{
			stream->batch->cursor = stream->error_at;
			error_raise(stream->batch);
		}
		if (!stream->open)
			return NULL;
		if (stream->pending == NULL)
			send_handle(stream, REQUEST_FRAGMENT_FETCH);
		(void) receive_batch(stream);
	}
	ask_ahead(stream);
	stream->rows_left--;
	row_read(stream->codec, stream->batch, stream->slot);
	return stream->slot;
}

void
stream_begin_close(Stream *stream)
{
	if (stream->open && stream->pending == NULL && !is_local(stream) && !writes(stream))
		send_handle(stream, REQUEST_FRAGMENT_CLOSE);
}

void
stream_close(Stream *stream)
{
	if (stream->local_run != NULL)
		close_local(stream);

	/*
	 * Nobody wants this batch, but we must wait for it.  An error in it that was not deferred has
	 * aborted the node's transaction, and so has to abort ours.
	 */
	if (stream->pending != NULL)
		(void) receive_batch(stream);
	if (stream->open)
	{
		send_handle(stream, REQUEST_FRAGMENT_CLOSE);
		(void) receive_batch(stream);
	}
	stream->started = true;
	stream->rows_left = 0;
}
