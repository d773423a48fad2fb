/*
 * shuffle.c
 *	  Rows that go from node to node without passing through the coordinator.
 *
 * The nodes that have the rows run their fragment to its end, and each writes a file with the rows
 * divided among the partitions that they are meant for.  The nodes that need them then fetch their
 * partitions from each file, in a Receive node.
 *
 * They fetch by autonomous requests, whose backends read the file and nothing else.  The sender's
 * link backend could not answer: it may be running the receiving fragment itself, and waiting for
 * the node that asks.  So a transaction still has one backend on each node, no node waits for one
 * that waits for it, and a reader sets the pace.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "query/executor/internal.h"

#define FILE_NAME "shuffle"
#define MIN_CHUNK_BYTES 1024
#define MAX_CHUNK_BYTES (64 * 1024)
#define REPLY_BYTES (512 * 1024)
#define FROM_LAST_CHUNK (-2)

#define NO_CHUNK (-1)

/* Encoded rows in a file.  Each chunk points at the one before it in its partition. */
typedef struct ChunkFile
{
	File file;
	int64 size;
	int npartitions;
	int64 *last; /* by partition */
} ChunkFile;

typedef struct ChunkHeader
{
	int64 previous;
	int32 length;
	int32 nrows;
} ChunkHeader;

struct ShuffleWriter
{
	ShuffleOutput *output;
	ChunkFile *chunks;
	RowCodec *codec;
	MemoryContext context;
	MemoryContext row_context;
	int chunk_bytes;
	StringInfoData *buffers; /* by partition */
	int *buffered_rows;

	const Zone *zone;
	List *columns;
	Key key;
	Datum *values;
	bool *nulls;
};

/* This backend's ShuffleOutputs, in TopMemoryContext. */
static List *own_outputs;

/* Files of chunks */

static void
write_at_end(ChunkFile *chunks, const void *data, int length)
{
	errno = 0;
	if (length > 0 && FileWrite(chunks->file, unconstify(void *, data), length, chunks->size,
								WAIT_EVENT_BUFFILE_WRITE) != length)
	{
		if (errno == 0)
			errno = ENOSPC;
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(chunks->file)));
	}
	chunks->size += length;
}

static void
read_at(const ChunkFile *chunks, int64 position, void *data, int length)
{
	if (length > 0 &&
		FileRead(chunks->file, data, length, position, WAIT_EVENT_BUFFILE_READ) != length)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from file \"%s\": %m", FilePathName(chunks->file)));
}

static ChunkFile *
chunk_file_create(File file, int npartitions)
{
	ChunkFile *chunks = palloc(sizeof(ChunkFile));

	*chunks = (ChunkFile){file, 0, npartitions, palloc(sizeof(int64) * npartitions)};
	for (int i = 0; i < npartitions; i++)
		chunks->last[i] = NO_CHUNK;
	return chunks;
}

static void
chunk_append(ChunkFile *chunks, int partition, const char *data, int length, int nrows)
{
	ChunkHeader header = {chunks->last[partition], length, nrows};

	chunks->last[partition] = chunks->size;
	write_at_end(chunks, &header, sizeof(header));
	write_at_end(chunks, data, length);
}

/* Appends the chunk's data. */
static ChunkHeader
chunk_read(const ChunkFile *chunks, int64 position, StringInfo data)
{
	ChunkHeader header = {0};

	read_at(chunks, position, &header, sizeof(header));
	enlargeStringInfo(data, header.length);
	read_at(chunks, position + (int64) sizeof(header), data->data + data->len, header.length);
	data->len += header.length;
	return header;
}

/* Ends the file with each partition's last position and closes it, for any backend to open. */
static void
chunk_file_seal(ChunkFile *chunks)
{
	write_at_end(chunks, chunks->last, (int) sizeof(int64) * chunks->npartitions);
	FileClose(chunks->file);
}

static ChunkFile *
chunk_file_open(File file, int npartitions)
{
	ChunkFile *chunks = chunk_file_create(file, npartitions);
	int length = (int) sizeof(int64) * npartitions;

	chunks->size = FileSize(file);
	read_at(chunks, chunks->size - length, chunks->last, length);
	return chunks;
}

/* The sending side */

void
shuffle_delete_outputs(void)
{
	while (own_outputs != NIL)
	{
		ShuffleOutput *output = llast(own_outputs);

		own_outputs = list_delete_last(own_outputs);
		FileSetDeleteAll(&output->files);
		pfree(output);
	}
}

static void
at_backend_exit(int code, Datum arg)
{
	shuffle_delete_outputs();
}

static int
shuffle_partition_count(int zone)
{
	return zone == NO_ZONE ? 1 : zone_by_id(zone)->npartitions;
}

/* The hold keeps a link backend's transaction, and so the file, until the coordinator drops it. */
static ShuffleOutput *
output_create(void)
{
	static bool exit_registered;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	ShuffleOutput *output = palloc0(sizeof(ShuffleOutput));

	if (!exit_registered)
		before_shmem_exit(at_backend_exit, 0);
	exit_registered = true;

	output->node = cluster_get()->self;
	FileSetInit(&output->files);
	own_outputs = lappend(own_outputs, output);
	serve_hold();
	MemoryContextSwitchTo(caller);
	return output;
}

static void
prepare_key(ShuffleWriter *writer, const ShuffleSpec *spec, TupleDesc row_type)
{
	int count = list_length(spec->columns);

	writer->zone = zone_by_id(spec->zone);
	writer->columns = spec->columns;
	writer->key.ncolumns = count;
	writer->key.columns = palloc0(sizeof(KeyColumn) * count);
	writer->values = palloc(sizeof(Datum) * count);
	writer->nulls = palloc(sizeof(bool) * count);

	/* The planner shuffles only by collations that hash as "C" does. */
	for (int i = 0; i < count; i++)
		key_column_init_type(&writer->key.columns[i],
							 TupleDescAttr(row_type, list_nth_int(spec->columns, i) - 1)->atttypid,
							 C_COLLATION_OID);
}

ShuffleWriter *
shuffle_writer_create(const ShuffleSpec *spec, TupleDesc row_type)
{
	ShuffleWriter *writer = palloc0(sizeof(ShuffleWriter));
	int npartitions = shuffle_partition_count(spec->zone);

	/* A buffer doubles as it grows, so it may take twice the size of a chunk. */
	writer->chunk_bytes =
		(int) Max(Min((int64) work_mem * 1024 / 2 / npartitions, MAX_CHUNK_BYTES), MIN_CHUNK_BYTES);
	writer->context = CurrentMemoryContext;
	writer->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "shuffled row", ALLOCSET_SMALL_SIZES);
	writer->codec = row_codec_create(row_type);
	writer->buffers = palloc(sizeof(StringInfoData) * npartitions);
	writer->buffered_rows = palloc0(sizeof(int) * npartitions);
	for (int i = 0; i < npartitions; i++)
		initStringInfo(&writer->buffers[i]);
	if (spec->zone != NO_ZONE)
		prepare_key(writer, spec, row_type);

	writer->output = output_create();
	writer->chunks =
		chunk_file_create(FileSetCreate(&writer->output->files, FILE_NAME), npartitions);
	return writer;
}

static void
flush_partition(ShuffleWriter *writer, int partition)
{
	StringInfo buffer = &writer->buffers[partition];

	if (writer->buffered_rows[partition] == 0)
		return;
	chunk_append(writer->chunks, partition, buffer->data, buffer->len,
				 writer->buffered_rows[partition]);
	writer->buffered_rows[partition] = 0;
	resetStringInfo(buffer);

	/* One long row must not leave a long buffer behind in every partition. */
	if (buffer->maxlen > 4 * writer->chunk_bytes)
	{
		buffer->data = repalloc(buffer->data, writer->chunk_bytes);
		buffer->maxlen = writer->chunk_bytes;
	}
}

static int
partition_of_row(ShuffleWriter *writer, TupleTableSlot *row)
{
	MemoryContext caller;
	uint64 hash;

	if (writer->zone == NULL)
		return 0;
	for (int i = 0; i < writer->key.ncolumns; i++)
		writer->values[i] = slot_getattr(row, list_nth_int(writer->columns, i), &writer->nulls[i]);

	caller = MemoryContextSwitchTo(writer->row_context);
	hash = key_hash(&writer->key, writer->values, writer->nulls, NULL);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->row_context);
	return hash_partition(writer->zone, hash);
}

void
shuffle_write(ShuffleWriter *writer, TupleTableSlot *row)
{
	int partition = partition_of_row(writer, row);

	row_write(writer->codec, &writer->buffers[partition], row);
	writer->buffered_rows[partition]++;
	if (Max(writer->buffered_rows[partition], writer->buffers[partition].len) >=
		writer->chunk_bytes)
		flush_partition(writer, partition);
}

ShuffleOutput *
shuffle_writer_finish(ShuffleWriter *writer)
{
	ShuffleOutput *output = MemoryContextAlloc(writer->context, sizeof(ShuffleOutput));

	for (int partition = 0; partition < writer->chunks->npartitions; partition++)
		flush_partition(writer, partition);
	chunk_file_seal(writer->chunks);
	*output = *writer->output;
	return output;
}

static void
serve_drop(StringInfo body, StringInfo reply)
{
	uint32 number = pq_getmsgint(body, 4);
	ListCell *cell;

	foreach (cell, own_outputs)
	{
		ShuffleOutput *output = lfirst(cell);

		if (output->files.number == number)
		{
			own_outputs = foreach_delete_current(own_outputs, cell);
			FileSetDeleteAll(&output->files);
			pfree(output);
			serve_release();
		}
	}
}

void
shuffle_drop(const ShuffleOutput *output)
{
	StringInfo body = makeStringInfo();

	pq_sendint32(body, output->files.number);
	request_post(output->node, REQUEST_SHUFFLE_DROP, EFFECT_READS, body);
}

/* Fetching */

static ChunkFile *
output_open(FileSet *files, int npartitions)
{
	File file = FileSetOpen(files, FILE_NAME, O_RDONLY);

	if (file <= 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" has lost the rows that it was to pass on",
					   cluster_get()->members[cluster_get()->self].name),
				errhint("Run the statement again."));
	return chunk_file_open(file, npartitions);
}

/*
 * The body names a file, the chunk to go on with, and the partitions still
 * wanted.  The reply has chunks, then how many partitions are done and the
 * chunk to go on with.
 */
static void
serve_read(StringInfo body, StringInfo reply)
{
	FileSet files;
	ChunkFile *chunks;
	int64 position;
	int done = 0;

	pq_copymsgbytes(body, (char *) &files, sizeof(files));
	chunks = output_open(&files, (int) pq_getmsgint(body, 4));
	position = pq_getmsgint64(body);

	while (body->cursor < body->len && reply->len < REPLY_BYTES)
	{
		int partition = (int) pq_getmsgint(body, 2);

		if (position == FROM_LAST_CHUNK)
			position = chunks->last[partition];
		while (position != NO_CHUNK && reply->len < REPLY_BYTES)
		{
			ChunkHeader header = {0};
			int start;

			pq_sendbyte(reply, true);
			pq_sendint16(reply, partition);
			start = reply->len;
			pq_sendbytes(reply, (char *) &header, sizeof(header));
			header = chunk_read(chunks, position, reply);
			memcpy(reply->data + start, &header, sizeof(header));
			position = header.previous;
		}
		if (position == NO_CHUNK)
		{
			position = FROM_LAST_CHUNK;
			done++;
		}
	}
	pq_sendbyte(reply, false);
	pq_sendint32(reply, done);
	pq_sendint64(reply, position);
	FileClose(chunks->file);
}

static void
store_chunks(StringInfo reply, ChunkFile *copy, ShuffleInput *input)
{
	while (pq_getmsgbyte(reply))
	{
		int partition = (int) pq_getmsgint(reply, 2);
		ChunkHeader header;

		pq_copymsgbytes(reply, (char *) &header, sizeof(header));
		chunk_append(copy, partition, pq_getmsgbytes(reply, header.length), header.length,
					 header.nrows);
		input->rows_received += header.nrows;
		input->bytes_received += header.length;
	}
}

static void
copy_output(ShuffleInput *input, const ShuffleOutput *output, const Bitmapset *partitions,
			ChunkFile *copy)
{
	int first = bms_next_member(partitions, -1);
	int64 position = FROM_LAST_CHUNK;
	StringInfo body = makeStringInfo();

	while (first >= 0)
	{
		StringInfo reply;

		resetStringInfo(body);
		pq_sendbytes(body, (const char *) &output->files, sizeof(FileSet));
		pq_sendint32(body, copy->npartitions);
		pq_sendint64(body, position);
		for (int partition = first; partition >= 0;
			 partition = bms_next_member(partitions, partition))
			pq_sendint16(body, partition);

		reply = request_wait(request_send_autonomous(output->node, REQUEST_SHUFFLE_READ, body));
		store_chunks(reply, copy, input);
		for (int done = (int) pq_getmsgint(reply, 4); done > 0; done--)
			first = bms_next_member(partitions, first);
		position = pq_getmsgint64(reply);
		pfree(reply->data);
	}
	if (node_set_size(cluster_get()->nodes) > MAX_NODES_KEPT_CONNECTED)
		request_disconnect_autonomous(output->node);
	else
		request_rest_autonomous(output->node);
}

/*
 * Returns ChunkFiles that together hold these partitions of all outputs.  The caller closes them.
 * Each node begins with the one after itself, so that they do not all ask the same one at once.
 */
static List *
shuffle_fetch(ShuffleInput *input, int npartitions, const Bitmapset *partitions)
{
	int self = cluster_get()->self;
	int count = list_length(input->outputs);
	ChunkFile *copy = chunk_file_create(OpenTemporaryFile(false), npartitions);
	List *files = list_make1(copy);
	int start = 0;

	while (start < count && ((ShuffleOutput *) list_nth(input->outputs, start))->node <= self)
		start++;
	for (int i = 0; i < count; i++)
	{
		ShuffleOutput *output = list_nth(input->outputs, (start + i) % count);

		if (output->node == self)
			files = lappend(files, output_open(&output->files, npartitions));
		else
			copy_output(input, output, partitions, copy);
	}
	return files;
}

/*
 * Receive stands for a shuffle in the fragment that reads it.  Under a partition loop it returns
 * the rows that were hashed to the current partition, much as a scan returns those of a leaf.
 */
typedef struct ReceiveState
{
	CustomScanState base;
	RowCodec *codec;
	List *files; /* NIL until the first row is asked for */

	bool started;
	int partition;
	int file; /* position in the list */
	int64 next_chunk;
	StringInfoData chunk;
	int rows_left;
} ReceiveState;

static void
fetch(ReceiveState *receive)
{
	PlanState *state = &receive->base.ss.ps;
	FragmentCall *call = fragment_call(state->state);
	int zone = plan_int(state->plan, RECEIVE_ZONE);
	ListCell *cell;

	foreach (cell, call->inputs)
	{
		ShuffleInput *input = lfirst(cell);

		if (input->plan_node_id == state->plan->plan_node_id)
			receive->files =
				shuffle_fetch(input, shuffle_partition_count(zone),
							  zone == NO_ZONE ? bms_make_singleton(0) : call->partitions);
	}
}

static void
start(ReceiveState *receive)
{
	PlanState *state = &receive->base.ss.ps;

	if (receive->files == NIL)
		fetch(receive);
	receive->started = true;
	receive->partition = 0;
	if (plan_int(state->plan, RECEIVE_ZONE) != NO_ZONE)
		receive->partition = DatumGetInt32(
			state->state->es_param_exec_vals[plan_int(state->plan, RECEIVE_PARAM)].value);
	receive->file = -1;
	receive->next_chunk = NO_CHUNK;
	receive->rows_left = 0;
}

static bool
read_chunk(ReceiveState *receive)
{
	ChunkHeader header;

	CHECK_FOR_INTERRUPTS();
	while (receive->next_chunk == NO_CHUNK)
	{
		if (receive->file + 1 == list_length(receive->files))
			return false;
		receive->next_chunk =
			((ChunkFile *) list_nth(receive->files, ++receive->file))->last[receive->partition];
	}
	resetStringInfo(&receive->chunk);
	header =
		chunk_read(list_nth(receive->files, receive->file), receive->next_chunk, &receive->chunk);
	receive->next_chunk = header.previous;
	receive->rows_left = header.nrows;
	return true;
}

static TupleTableSlot *
receive_exec(CustomScanState *node)
{
	ReceiveState *receive = (ReceiveState *) node;

	if (!receive->started)
		start(receive);
	if (receive->rows_left == 0 && !read_chunk(receive))
		return NULL;
	receive->rows_left--;
	row_read(receive->codec, &receive->chunk, node->ss.ss_ScanTupleSlot);
	return slot_borrow(node->ss.ps.ps_ResultTupleSlot, node->ss.ss_ScanTupleSlot);
}

static void
receive_begin(CustomScanState *node, EState *estate, int eflags)
{
	ReceiveState *receive = (ReceiveState *) node;

	receive->codec = row_codec_create(node->ss.ss_ScanTupleSlot->tts_tupleDescriptor);
	initStringInfo(&receive->chunk);
}

static void
receive_rescan(CustomScanState *node)
{
	((ReceiveState *) node)->started = false;
}

static void
receive_end(CustomScanState *node)
{
	ListCell *cell;

	foreach (cell, ((ReceiveState *) node)->files)
		FileClose(((ChunkFile *) lfirst(cell))->file);
}

DEFINE_CUSTOM_SCAN(receive_methods, "Receive", ReceiveState, .BeginCustomScan = receive_begin,
				   .ExecCustomScan = receive_exec, .ReScanCustomScan = receive_rescan,
				   .EndCustomScan = receive_end);

void
shuffle_init(void)
{
	request_register_special(REQUEST_SHUFFLE_READ, serve_read, HANDLER_BRIEF);
	request_register(REQUEST_SHUFFLE_DROP, serve_drop);
}
