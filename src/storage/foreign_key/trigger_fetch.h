/*
 * trigger_fetch.h
 *	  Hands AFTER triggers their rows, and spares foreign keys the checks that are proven.
 */
#ifndef COLOCATE_TRIGGER_FETCH_H
#define COLOCATE_TRIGGER_FETCH_H

#include "storage/foreign_key/trigger_rows.h"

extern void trigger_fetch_init(void);

/* For a fetch of any version.  Returns false if the TID is to be fetched as usual. */
extern bool trigger_fetch(OpenTable *table, ItemPointer tid, TupleTableSlot *slot);

/* Tells which write's triggers are firing, or with NO_TRIGGER_ROW that nobody knows. */
extern void trigger_fetch_expect(int number);

#endif
