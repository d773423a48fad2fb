/*
 * shuffle.h
 *	  Rows that go from node to node without passing through the coordinator.
 *
 * The nodes that have the rows run their fragment to its end, and each writes
 * a file with the rows sorted into the partitions that they are meant for.
 * The nodes that need them then fetch their partitions from each file, over
 * connections that carry only data.  So a transaction still has one backend on
 * each node, no node waits for one that waits for it, and a reader sets the pace.
 */
#ifndef COLOCATE_SHUFFLE_H
#define COLOCATE_SHUFFLE_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "storage/fileset.h"

#include "query/executor/chunk_file.h"

/* With more nodes than this, connections between all pairs would outnumber the session's own. */
#define MAX_NODES_KEPT_CONNECTED 4

/* How a fragment's rows are sorted. */
typedef struct ShuffleSpec
{
	int zone;	   /* NO_ZONE for a broadcast, which has one partition that all nodes read */
	List *columns; /* IntList: the columns to hash */
} ShuffleSpec;

/* A node's file. */
typedef struct ShuffleOutput
{
	int node;
	FileSet files;
} ShuffleOutput;

/* All files of one shuffle, for the fragment that reads them. */
typedef struct ShuffleInput
{
	int plan_node_id;
	List *outputs;
	uint64 rows_received; /* from other nodes, filled in by the run */
	uint64 bytes_received;
} ShuffleInput;

typedef struct ShuffleWriter ShuffleWriter;

extern void shuffle_init(void);

extern ShuffleWriter *shuffle_writer_create(const ShuffleSpec *spec, TupleDesc row_type);
extern void shuffle_write(ShuffleWriter *writer, TupleTableSlot *row);

/* The file stays until it is dropped or the transaction ends. */
extern ShuffleOutput *shuffle_writer_finish(ShuffleWriter *writer);
extern void shuffle_drop(const ShuffleOutput *output);

extern int shuffle_partition_count(int zone);

/* ChunkFiles that together hold some partitions of all outputs.  The caller closes them. */
extern List *shuffle_fetch(ShuffleInput *input, int npartitions, const Bitmapset *partitions);

/* Deletes all files that this backend has written. */
extern void shuffle_delete_outputs(void);

#endif
