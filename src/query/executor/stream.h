/*
 * stream.h
 *	  The rows of one node's run of a fragment, whether that node is this one or not.
 */
#ifndef COLOCATE_STREAM_H
#define COLOCATE_STREAM_H

#include "network/codec/codec.h"
#include "network/link/request.h"
#include "query/executor/fragment.h"

/* What all streams of an Exchange share. */
typedef struct StreamSource
{
	FragmentCall call; /* but for the partitions */
	int64 fragment_id;
	TupleDesc row_type;
	Cut *cut;
	SubTransactionId subtransaction; /* in which the statement began */
	int nest_level;					 /* of that */
} StreamSource;

typedef struct Stream
{
	const StreamSource *source;
	MemoryContext context;
	int node;
	Bitmapset *partitions;
	bool requested;
	bool started;
	bool wrong_hint;
	bool open; /* the run has started and not ended */

	QueryDesc *local_run;

	int64 handle;
	StringInfo cut_name; /* kept, as an offered cut can be named only once */
	Request *pending;
	StringInfo batch;
	int rows_left; /* in the batch */
	int error_at;  /* where an error follows them, or 0 */
	RowCodec *codec;
	TupleTableSlot *slot;

	/* Complete once the stream is closed. */
	FragmentReport report;
	uint64 rows_received;
	uint64 bytes_received;
} Stream;

extern Stream *stream_create(const StreamSource *source, int node, Bitmapset *partitions);

/* Asks for the first rows, without waiting.  The request leaves with the next flush. */
extern void stream_request(Stream *stream);

/* Waits until the run has started, or has found the hint wrong. */
extern void stream_await_start(Stream *stream);

/* For this node's stream, makes a first batch as the others do, unless its errors must wait. */
extern void stream_read_ahead(Stream *stream);

/* Starts the run if need be.  NULL after the last row. */
extern TupleTableSlot *stream_next(Stream *stream);

extern void stream_close(Stream *stream);

#endif
