/*
 * fragment_wire.h
 *	  The messages by which a fragment is run on another node.
 *
 * REQUEST_FRAGMENT_START	handle, fragment id, whether the plan follows, the
 *							plan, subtransactions to outlive, the call, the cut
 * REQUEST_FRAGMENT_FETCH	handle
 * REQUEST_FRAGMENT_CLOSE	handle
 *
 * Each is answered with a BatchHeader and the rows.  A report follows them in
 * the last batch, and changes for the backups if the fragment writes.
 */
#ifndef COLOCATE_FRAGMENT_WIRE_H
#define COLOCATE_FRAGMENT_WIRE_H

#include "lib/stringinfo.h"

#include "network/codec/codec.h"
#include "query/executor/fragment.h"

/* A node keeps this many plans per link, each in the slot that its id gives. */
#define PLAN_SLOTS 256

/* The first batch is small so that the first rows come soon, and a LIMIT wastes little. */
#define FIRST_BATCH_BYTES (16 * 1024)
#define MAX_BATCH_BYTES (256 * 1024)

typedef enum BatchStatus
{
	BATCH_MORE,
	BATCH_LAST,
	BATCH_UNKNOWN_PLAN,
	BATCH_WRONG_HINT,
	BATCH_FAILED /* an error follows the rows, and the transaction can go on */
} BatchStatus;

typedef struct BatchHeader
{
	BatchStatus status;
	int nrows;
	int rows_end; /* offset in the reply */
} BatchHeader;

/* Appends rows until the batch has about so many bytes, and counts them.  False at the end. */
extern bool batch_fill(StringInfo batch, int bytes, QueryDesc *run, RowCodec *codec, int *nrows);

/* All of a call but its fragment. */
extern void call_write(StringInfo out, const FragmentCall *call);
extern void call_read(StringInfo in, FragmentCall *call);

extern void report_write(StringInfo out, const FragmentReport *report);
extern FragmentReport report_read(StringInfo in);

#endif
