/*
 * exposure.h
 *	  Keeps everyone from using a commit that is visible here, but that a fence could still undo.
 */
#ifndef COLOCATE_EXPOSURE_H
#define COLOCATE_EXPOSURE_H

#include "transaction/daemon/shared.h"

/*
 * Waits until what a snapshot taken before now shows of a leaf is final.  With
 * "locks", the transaction may go on to see later versions of rows there, and
 * exposure_await_locked() waits for those.
 */
extern void exposure_await_leaf(int table, int partition, bool locks);
extern void exposure_await_locked(void);

/* The same for the placement that the transaction has looked up. */
extern void exposure_await_placement(void);

/* Whether it would have to wait. */
extern bool placement_is_exposed(void);

extern void exposure_note_write(int table, int partition);
extern bool wrote_leaves(void);

/* For a branch: what this transaction has written, and what any other may have. */
extern SlotSet slots_written(bool placement);
extern SlotSet slots_of_unknown_writes(bool placement);

/* Needs the lock in exclusive mode. */
extern void slots_count_exposed(const SlotSet *slots, int change);

extern void exposure_reset(void);

#endif
