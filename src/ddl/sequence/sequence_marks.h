/*
 * sequence_marks.h
 *	  A shared sequence's high-water mark, and the blocks that are cut from it.
 */
#ifndef COLOCATE_SEQUENCE_MARKS_H
#define COLOCATE_SEQUENCE_MARKS_H

#include "utils/relcache.h"

#include "base/util/node_set.h"

extern void sequence_marks_init(void);

/* The caller has checked the user's rights, and holds RowExclusiveLock. */
extern int64 shared_nextval(Relation sequence);
extern void shared_setval(Relation sequence, int64 value, bool is_called);

/*
 * Keeps every node from using a shared sequence until the transaction ends,
 * and moves this node's copy past all values that have been granted.
 */
extern void sequence_reclaim(Oid relid);

/* Makes this node's position that of the others, which have just got the sequence or lent it. */
extern void sequence_publish(Oid relid, NodeSet nodes);

/* Gives a joining node the position. */
extern void sequence_extend(Oid relid, int node);

/* Gives the nodes the highest mark that any has.  Grants wait until the transaction ends. */
extern void sequence_level(Oid relid, NodeSet nodes);

#endif
