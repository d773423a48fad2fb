/*
 * chunk_file.c
 *	  Encoded rows in a temporary file, to be read back a partition at a time.
 */
#include "postgres.h"

#include "utils/wait_event.h"

#include "query/executor/executor.h"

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

ChunkFile *
chunk_file_create(File file, int npartitions)
{
	ChunkFile *chunks = palloc(sizeof(ChunkFile));

	*chunks = (ChunkFile){file, 0, npartitions, palloc(sizeof(int64) * npartitions)};
	for (int i = 0; i < npartitions; i++)
		chunks->last[i] = NO_CHUNK;
	return chunks;
}

void
chunk_append(ChunkFile *chunks, int partition, const char *data, int length, int nrows)
{
	ChunkHeader header = {chunks->last[partition], length, nrows};

	chunks->last[partition] = chunks->size;
	write_at_end(chunks, &header, sizeof(header));
	write_at_end(chunks, data, length);
}

ChunkHeader
chunk_read(const ChunkFile *chunks, int64 position, StringInfo data)
{
	ChunkHeader header = {0};

	read_at(chunks, position, &header, sizeof(header));
	enlargeStringInfo(data, header.length);
	read_at(chunks, position + (int64) sizeof(header), data->data + data->len, header.length);
	data->len += header.length;
	return header;
}

void
chunk_file_seal(ChunkFile *chunks)
{
	write_at_end(chunks, chunks->last, (int) sizeof(int64) * chunks->npartitions);
	FileClose(chunks->file);
}

ChunkFile *
chunk_file_open(File file, int npartitions)
{
	ChunkFile *chunks = chunk_file_create(file, npartitions);
	int length = (int) sizeof(int64) * npartitions;

	chunks->size = FileSize(file);
	read_at(chunks, chunks->size - length, chunks->last, length);
	return chunks;
}
