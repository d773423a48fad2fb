/*
 * chunk_file.h
 *	  Encoded rows in a temporary file, to be read back a partition at a time.
 */
#ifndef COLOCATE_CHUNK_FILE_H
#define COLOCATE_CHUNK_FILE_H

#include "lib/stringinfo.h"
#include "storage/fd.h"

#define NO_CHUNK (-1)

/* Each chunk points at the one before it in its partition. */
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

extern ChunkFile *chunk_file_create(File file, int npartitions);
extern void chunk_append(ChunkFile *chunks, int partition, const char *data, int length, int nrows);

/* Appends the chunk's data. */
extern ChunkHeader chunk_read(const ChunkFile *chunks, int64 position, StringInfo data);

/* Ends the file with its index and closes it, for any backend to open. */
extern void chunk_file_seal(ChunkFile *chunks);
extern ChunkFile *chunk_file_open(File file, int npartitions);

#endif
