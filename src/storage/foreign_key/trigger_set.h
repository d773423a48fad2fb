/*
 * trigger_set.h
 *	  The AFTER row triggers that one write makes PostgreSQL queue.
 */
#ifndef COLOCATE_TRIGGER_SET_H
#define COLOCATE_TRIGGER_SET_H

#include "storage/write/workspace.h"

/* Shared by all such rows of the transaction, and valid until its end. */
typedef struct TriggerSet
{
	int table;
	List *triggers; /* may include some of the user's whose conditions do not hold */

	/* Foreign keys: those that the row must satisfy, and those that may refer to its old key. */
	List *checks;
	List *actions;
	bool only_checks;
	bool deferrable; /* one of the checks is */

	bool needs_tid; /* the executor looks at the new row's TID before any trigger fires */
	int last_row;	/* for trigger_rows.c */
} TriggerSet;

/* "event" is TRIGGER_TYPE_INSERT or the like, and only an update has rows.  NULL if none. */
extern TriggerSet *trigger_set_for(const OpenTable *table, int event, TupleTableSlot *old,
								   TupleTableSlot *new);

/* The set of just these triggers, which are given by their OIDs. */
extern TriggerSet *trigger_set_of(const OpenTable *table, List *triggers);

/* How many of these foreign keys are among the set's checks. */
extern int trigger_set_count_checks(const TriggerSet *set, List *constraints);

extern bool trigger_is_enabled(const Trigger *trigger);

extern List *trigger_sets_all(void);

/* Called as the transaction ends. */
extern void trigger_sets_forget(void);

#endif
