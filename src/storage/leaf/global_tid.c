/*
 * global_tid.c
 *	  Packs a partition and a leaf's TID into one TID.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "storage/leaf/leaf.h"

#define OFFSET_BITS 9
#define BLOCK_BITS 29
#define OFFSET_MASK ((1 << OFFSET_BITS) - 1)
#define BLOCK_MASK ((1 << BLOCK_BITS) - 1)

/* The last blocks of the last partition would spell InvalidBlockNumber. */
#define BLOCK_LIMIT (BLOCK_MASK - (PG_UINT16_MAX >> OFFSET_BITS))

StaticAssertDecl(MAX_PARTITIONS <= 1 << (48 - BLOCK_BITS - OFFSET_BITS),
				 "a global TID has no room for so many partitions");

/* PostgreSQL gives the highest offsets special meanings, so no row may have them. */
StaticAssertDecl(MaxHeapTuplesPerPage < (MovedPartitionsOffsetNumber & OFFSET_MASK),
				 "a global TID needs pages of at most 8 kB");

ItemPointerData
global_tid_make(int partition, const ItemPointerData *local)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(local);
	ItemPointerData global;
	uint64 bits;

	if (unlikely(block >= BLOCK_LIMIT))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("partition %d has grown beyond %d blocks", partition, BLOCK_LIMIT),
				errhint("Move the table to a zone with more partitions."));

	bits = (((uint64) partition << BLOCK_BITS | block) << OFFSET_BITS) |
		   ItemPointerGetOffsetNumberNoCheck(local);
	ItemPointerSet(&global, (BlockNumber) (bits >> 16), (OffsetNumber) bits);
	return global;
}

int
global_tid_split(const ItemPointerData *global, ItemPointerData *local)
{
	uint64 bits = (uint64) ItemPointerGetBlockNumberNoCheck(global) << 16 |
				  ItemPointerGetOffsetNumberNoCheck(global);

	ItemPointerSet(local, (bits >> OFFSET_BITS) & BLOCK_MASK, bits & OFFSET_MASK);
	return bits >> (OFFSET_BITS + BLOCK_BITS);
}

ItemPointerData
global_tid_unknown(void)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, 0, OFFSET_MASK);
	return tid;
}
