/*
 * internal.h
 *	  What the files of sequence/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SEQUENCE_INTERNAL_H
#define COLOCATE_SEQUENCE_INTERNAL_H

#include "utils/relcache.h"

#include "ddl/sequence/sequence.h"

/* --- sequence_guard.c: Refuses the uses of a shared sequence that could repeat its values. */

/* For xact.c. */
extern void sequence_guard_check(void);

/* For hooks.c. */
extern void sequence_reads_check_plan(const PlannedStmt *plan);
extern void sequence_reads_check_function(Oid function);

/* --- sequence.c */

extern void sequence_functions_init(void);

/* Discards what currval() would return. */
extern void sequences_discard(void);

/* --- sequence_calls.c */

extern void sequence_calls_init(void);

/* --- sequence_marks.c */

extern void sequence_marks_init(void);

/* The caller has checked the user's rights, and holds RowExclusiveLock. */
extern int64 shared_nextval(Relation sequence);
extern void shared_setval(Relation sequence, int64 value, bool is_called);

/* sequences_level() for one sequence. */
extern void sequence_level(Oid relid, NodeSet nodes);

#endif
