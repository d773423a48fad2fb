/*
 * record.h
 *	  The rows of colocate.commit_record.  Each branch inserts one, so it
 *	  exists on a node exactly if the transaction has committed there.
 */
#ifndef COLOCATE_RECORD_H
#define COLOCATE_RECORD_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "transaction/shared.h"

typedef struct Record
{
	uint64 id;
	NodeSet nodes;
	ItemPointerData tid;
} Record;

extern void record_insert(const GlobalXact *global);

/* The Records that are committed now, at any isolation level. */
extern List *records_list(void);

extern void records_delete(List *records);

#endif
