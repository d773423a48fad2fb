/*
 * sequence_marks.h
 *	  A shared sequence's high-water mark, and the blocks that are cut from it.
 */
#ifndef COLOCATE_SEQUENCE_MARKS_H
#define COLOCATE_SEQUENCE_MARKS_H

#include "utils/relcache.h"

extern void sequence_marks_init(void);

/* The caller has checked the user's rights, and holds RowExclusiveLock. */
extern int64 shared_nextval(Relation sequence);
extern void shared_setval(Relation sequence, int64 value, bool is_called);

#endif
