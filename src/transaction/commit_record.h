/*
 * commit_record.h
 *	  The rows of colocate.commit_record.  Each branch inserts one, so it
 *	  exists on a node exactly if the transaction has committed there.
 */
#ifndef COLOCATE_COMMIT_RECORD_H
#define COLOCATE_COMMIT_RECORD_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "transaction/shared.h"

typedef struct CommitRecord
{
	uint64 id;
	NodeSet nodes;
	ItemPointerData tid;
} CommitRecord;

extern void commit_record_insert(const GlobalXact *global);

/* The CommitRecords that are committed now, at any isolation level. */
extern List *commit_records_list(void);

extern void commit_records_delete(List *records);

#endif
