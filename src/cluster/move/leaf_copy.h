/*
 * leaf_copy.h
 *	  The two ends of a partition's copy, which is made while the partition is written.
 *
 * A copy goes in *rounds*, all in one transaction.  Each brings the receiver from
 * one snapshot of the primary to the next.  The first sends every row, and later
 * ones what differs in the blocks that were written meanwhile.  Rows are named by
 * their TIDs on the primary, so a table needs no key.
 */
#ifndef COLOCATE_LEAF_COPY_H
#define COLOCATE_LEAF_COPY_H

#include "base/catalog/catalog_cache.h"

/* The first byte of a REQUEST_COPY_OUT. */
typedef enum CopyOutAction
{
	COPY_OUT_BEGIN,	 /* with zone, partition and receiver, and then the reply to COPY_IN_BEGIN */
	COPY_OUT_NEXT,	 /* with a size; gives a batch, beginning a round if need be */
	COPY_OUT_FREEZE, /* waits for the leaves' writers, and gives the next round's blocks */
	COPY_OUT_THAW,
	COPY_OUT_END
} CopyOutAction;

/* The first byte of a REQUEST_COPY_IN.  A batch is a whole request. */
typedef enum CopyInAction
{
	COPY_IN_BEGIN, /* with zone and partition; gives a Digest for each table */
	COPY_IN_BATCH,
	COPY_IN_END
} CopyInAction;

/* A batch is a series of these, and a CopyTrailer. */
typedef enum CopyItem
{
	COPY_TABLE,	 /* its place among the zone's tables, and whether it starts afresh */
	COPY_BLOCK,	 /* its number */
	COPY_DELETE, /* an offset in that block */
	COPY_INSERT	 /* an offset, and a row */
} CopyItem;

typedef struct CopyTrailer
{
	int64 blocks; /* that the round has read so far */
	bool bulk;	  /* it has rows of a table that is sent whole */
	bool round_is_over;
} CopyTrailer;

extern void copy_out_init(void);
extern void copy_in_init(void);

extern void copy_out_reset(void);
extern void copy_in_reset(void);

#endif
