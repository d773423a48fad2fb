/*
 * referring_rows.h
 *	  A foreign key's queries on its child table, for several of the parent's rows at once.
 */
#ifndef COLOCATE_REFERRING_ROWS_H
#define COLOCATE_REFERRING_ROWS_H

#include "access/tupdesc.h"

#include "storage/write/foreign_key.h"

extern bool referring_rows_can_batch(const ForeignKey *key);

/* "parents" are HeapTuples.  AFTER triggers are queued for the statement that is finishing. */
extern bool referring_rows_exist(const ForeignKey *key, TupleDesc desc, List *parents);
extern void referring_rows_delete(const ForeignKey *key, TupleDesc desc, List *parents);
extern void referring_rows_set_null(const ForeignKey *key, TupleDesc desc, List *parents);

#endif
