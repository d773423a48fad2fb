/*
 * spool.c
 *	  A queue of records that overflows into a temporary file.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "base/util/compat.h"
#include "base/util/spool.h"

void
spool_init(Spool *spool)
{
	memset(spool, 0, sizeof(Spool));
	initStringInfo(&spool->tail);
}

static void
file_create(Spool *spool)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(spool->tail.data));
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = CurTransactionResourceOwner;
	spool->file = BufFileCreateTemp(false);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(caller);

	spool->read_segment = spool->write_segment = 0;
	spool->read_offset = spool->write_offset = 0;
}

static void
file_seek(Spool *spool, int segment, off_t offset)
{
	if (BufFileSeek(spool->file, segment, offset, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in temporary file"));
}

void
spool_spill(Spool *spool)
{
	if (!spool_tail_is_full(spool))
		return;
	if (spool->file == NULL)
		file_create(spool);

	file_seek(spool, spool->write_segment, spool->write_offset);
	BufFileWrite(spool->file, &spool->tail.len, sizeof(int));
	BufFileWrite(spool->file, spool->tail.data, spool->tail.len);
	BufFileTell(spool->file, &spool->write_segment, &spool->write_offset);
	spool->nspilled++;
	resetStringInfo(&spool->tail);
}

bool
spool_take(Spool *spool, StringInfo out)
{
	int length;

	if (spool_is_empty(spool))
		return false;
	if (spool->nspilled == 0)
	{
		appendBinaryStringInfo(out, spool->tail.data, spool->tail.len);
		resetStringInfo(&spool->tail);
		return true;
	}

	file_seek(spool, spool->read_segment, spool->read_offset);
	buffile_read_exactly(spool->file, &length, sizeof(int));
	enlargeStringInfo(out, length);
	buffile_read_exactly(spool->file, out->data + out->len, (size_t) length);
	out->len += length;
	BufFileTell(spool->file, &spool->read_segment, &spool->read_offset);

	if (--spool->nspilled == 0)
	{
		BufFileClose(spool->file);
		spool->file = NULL;
	}
	return true;
}

void
spool_drain(Spool *spool, MemoryContext parent, void (*step)(StringInfo, void *), void *arg)
{
	MemoryContext scratch;
	StringInfoData chunk;

	if (spool_is_empty(spool))
		return;
	scratch = AllocSetContextCreate(parent, "colocate drain", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&chunk);

	for (; spool_take(spool, &chunk); resetStringInfo(&chunk))
	{
		while (chunk.cursor < chunk.len)
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);

			CHECK_FOR_INTERRUPTS();
			step(&chunk, arg);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}

	pfree(chunk.data);
	MemoryContextDelete(scratch);
}
