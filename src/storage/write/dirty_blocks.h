/*
 * dirty_blocks.h
 *	  Notes the blocks that are written in the partition that this server is copying out.
 */
#ifndef COLOCATE_DIRTY_BLOCKS_H
#define COLOCATE_DIRTY_BLOCKS_H

#include "storage/itemptr.h"

#include "storage/write/workspace.h"

#define BLOCK_SET_WORDS (32 * 1024)

/* Of a fixed size, so beyond 16 GB it holds more blocks than were added. */
typedef struct BlockSet
{
	uint64 words[BLOCK_SET_WORDS];
} BlockSet;

/* For colocate.moves. */
typedef struct CopyProgress
{
	int32 zone;
	int32 partition;
	int32 receiver;
	int64 rows;
	int64 blocks_read;
	int64 blocks;
} CopyProgress;

extern void block_set_add(BlockSet *set, int table, BlockNumber block);

/* The first of a table's blocks from "start" on, or "end" if there is none before that. */
extern BlockNumber block_set_next(const BlockSet *set, int table, BlockNumber start,
								  BlockNumber end);

extern void dirty_blocks_init(void);

/*
 * Waits for any other database's copy.  Noting goes on until the transaction ends
 * or is prepared.  The caller keeps the result up to date.
 */
extern CopyProgress *dirty_blocks_watch(int zone, int partition);
extern void dirty_blocks_unwatch(void);

/* Comes after the write, and before its commit. */
extern void dirty_blocks_note(const OpenLeaf *leaf, const ItemPointerData *tid);

/* Moves what has been noted to a set. */
extern void dirty_blocks_collect(BlockSet *set);

/* False unless this database is copying a partition out. */
extern bool copy_progress(CopyProgress *progress);

#endif
