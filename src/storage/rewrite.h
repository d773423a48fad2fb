/*
 * rewrite.h
 *	  Keeps the rows of a table rewrite until there are leaves of their shape.
 */
#ifndef COLOCATE_REWRITE_H
#define COLOCATE_REWRITE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* Takes a row for a shell that is not a distributed table, as a rewrite's new one is not. */
extern void rewritten_row_keep(Relation rel, TupleTableSlot *row);

extern void rewritten_rows_abort(int nest_level);
extern void rewritten_rows_check_taken(void);

#endif
