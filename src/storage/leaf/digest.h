/*
 * digest.h
 *	  Sums up a leaf's rows, so that replicas can be compared without sending them.
 */
#ifndef COLOCATE_DIGEST_H
#define COLOCATE_DIGEST_H

#include "executor/tuptable.h"
#include "fmgr.h"
#include "utils/snapshot.h"

/* Does not depend on the order of the rows, or on how they are compressed. */
typedef struct Digest
{
	bool taken;
	uint64 rows;
	uint64 sum; /* of the rows' hashes */
} Digest;

/* The output functions of the columns whose bytes differ between nodes. */
extern FmgrInfo *digest_outputs(TupleDesc desc);

/* Leaves its garbage in the current memory context. */
extern void digest_add(Digest *digest, FmgrInfo *outputs, TupleTableSlot *slot);

extern Digest leaf_digest(Oid leaf, Snapshot snapshot);

#endif
