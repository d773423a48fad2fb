/*
 * shell_insert.h
 *	  The access method's inserts, those of ON CONFLICT included.
 */
#ifndef COLOCATE_SHELL_INSERT_H
#define COLOCATE_SHELL_INSERT_H

#include "access/tableam.h"

extern void shell_insert_set_methods(TableAmRoutine *methods);

/*
 * Sends a row to its partition, with no defaults, checks or triggers.  The
 * slot may be of any kind.  Call writes_finish() after the last row.
 */
extern void shell_insert(Relation rel, TupleTableSlot *slot);

#endif
