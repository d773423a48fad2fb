/*
 * spool.h
 *	  A queue of records that overflows into a temporary file.
 */
#ifndef COLOCATE_SPOOL_H
#define COLOCATE_SPOOL_H

#include "lib/stringinfo.h"
#include "storage/buffile.h"

/* Whole records are appended to "tail", and come back in chunks. */
typedef struct Spool
{
	StringInfoData tail;
	BufFile *file;
	int64 nspilled; /* chunks in the file that are still to be read */
	int read_segment;
	off_t read_offset;
	int write_segment;
	off_t write_offset;
} Spool;

#define SPOOL_CHUNK_SIZE (512 * 1024)

#define spool_is_empty(spool) ((spool)->tail.len == 0 && (spool)->nspilled == 0)
#define spool_tail_is_full(spool) ((spool)->tail.len >= SPOOL_CHUNK_SIZE)

extern void spool_init(Spool *spool);

/* Writes a full tail to the file, which belongs to the current subtransaction. */
extern void spool_spill(Spool *spool);

/* Takes the oldest chunk off the queue and appends it to "out".  False if there is none. */
extern bool spool_take(Spool *spool, StringInfo out);

/*
 * Calls "step" until the queue is empty.  That reads some of the records at the cursor, in a child
 * of "parent" which is reset after each call.
 */
extern void spool_drain(Spool *spool, MemoryContext parent, void (*step)(StringInfo, void *),
						void *arg);

#endif
