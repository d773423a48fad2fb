/*
 * check_timing.h
 *	  Which of a table's foreign keys PostgreSQL may be checking at this moment.
 */
#ifndef COLOCATE_CHECK_TIMING_H
#define COLOCATE_CHECK_TIMING_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/* Called before PostgreSQL runs the statement. */
extern void check_timing_set(const ConstraintsSetStmt *statement);

/* For the end of a subtransaction that aborts, or with level 0 of the transaction. */
extern void check_timing_abort(int nest_level);

/* Around the end of a statement, and SET CONSTRAINTS.  Elsewhere, any check may be due. */
extern void immediate_checks_begin(void);
extern void immediate_checks_end(void);
extern bool immediate_checks_are_firing(void);

/* The OIDs of a table's foreign keys whose triggers cannot be firing now. */
extern List *checks_deferred(Relation table);

#endif
