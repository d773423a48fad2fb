/*
 * internal.h
 *	  What the files of foreign_key/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_FOREIGN_KEY_INTERNAL_H
#define COLOCATE_FOREIGN_KEY_INTERNAL_H

#include "executor/tuptable.h"

#include "storage/foreign_key/foreign_key.h"

/* --- referenced_rows.c
 * Locks the rows that a batch of rows refers to, as a foreign key's checks would.
 */

typedef struct ReferencedRows ReferencedRows;

extern void referenced_rows_init(void);

/* Queues the requests, which leave with the next flush.  The rows must stay until the wait. */
extern ReferencedRows *referenced_rows_request(Oid constraint, TupleTableSlot **rows, int count);

/*
 * For each row, whether it is known to satisfy the constraint.  False proves
 * nothing: the row that it refers to may be in use, or be hard to look for.
 */
extern bool *referenced_rows_wait(ReferencedRows *referenced);

#endif
