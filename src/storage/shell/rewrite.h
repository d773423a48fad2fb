/*
 * rewrite.h
 *	  Keeps the rows of a table rewrite until there are leaves of their shape.
 */
#ifndef COLOCATE_REWRITE_H
#define COLOCATE_REWRITE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/tuplestore.h"

/* Takes a row for a shell that is not a distributed table, as a rewrite's new one is not. */
extern void rewritten_row_keep(Relation rel, TupleTableSlot *row);

/*
 * The rows that a table rewrite in this transaction made for a table, in its
 * new shape, or NULL if there were none.  The caller ends the tuplestore.  A
 * transaction that leaves such rows untaken cannot commit.
 */
extern Tuplestorestate *rewritten_rows_take(Oid relid);

extern void rewritten_rows_abort(int nest_level);
extern void rewritten_rows_check_taken(void);

#endif
