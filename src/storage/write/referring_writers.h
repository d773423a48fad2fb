/*
 * referring_writers.h
 *	  Waits for committing transactions whose rows may refer to a row that is being removed.
 */
#ifndef COLOCATE_REFERRING_WRITERS_H
#define COLOCATE_REFERRING_WRITERS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

extern void referring_writers_init(void);

/*
 * Comes after rows that these foreign keys refer to have been deleted or
 * changed, and before anything looks for the rows that refer to them.
 */
extern void referring_writers_await(List *constraints);

/*
 * Comes before this node deletes or changes rows of a table, for the writers whose
 * locks were on a primary that has failed.
 */
extern void referring_writers_await_lockless(Relation parent);

#endif
