/*
 * foreign_key.h
 *	  Rows for AFTER triggers, and foreign keys checked in batches.
 *
 * PostgreSQL's triggers stay in charge of foreign keys: they do all waiting, and raise every
 * violation.  trigger_rows.c knows which rows they will ask for next, precheck.c finds the rows for
 * which they have nothing to do, and check_timing.c keeps it from locking for a key that is
 * deferred.  The stand-ins for the triggers' functions are in shell/foreign_key_triggers.c.
 */
#ifndef COLOCATE_FOREIGN_KEY_H
#define COLOCATE_FOREIGN_KEY_H

#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "utils/relcache.h"

#include "storage/write/write.h"

/* --- check_timing.c: Which of a table's foreign keys PostgreSQL may be checking at this moment. */

/* Called before PostgreSQL runs the statement. */
extern void check_timing_set(const ConstraintsSetStmt *statement);

/* Around the end of a statement, and SET CONSTRAINTS.  Elsewhere, any check may be due. */
extern void immediate_checks_begin(void);
extern void immediate_checks_end(void);
extern bool immediate_checks_are_firing(void);

/* --- late_checks.c: Queues the foreign keys' triggers for a row that was updated on its node. */

/* Describes a job that cannot reach other nodes.  All zeroes at other times. */
typedef struct Confinement
{
	bool active;
	int first_row;		  /* trigger_rows_count() as it began */
	List *pending_tables; /* tables_with_pending_checks() of its session */
} Confinement;

extern Confinement confinement;

/* The ids of the tables for which a foreign key's check may be queued and not yet made. */
extern List *tables_with_pending_checks(void);

/* Takes an OP_CHECK_FOREIGN_KEYS, before the statement that made it fires its triggers. */
extern void late_checks_queue(const RowOp *op);

/* --- precheck.c: Checks the foreign keys of a batch of rows ahead of their triggers. */

/*
 * Takes the numbers of writes and the slots of their new rows, which must stay
 * until the wait.  The requests leave with the next flush.  The foreign keys in
 * "deferred" are left out, so that nothing is locked for them yet.
 */
extern List *prechecks_request(List *numbers, List *rows, List *deferred);

/* Takes the result of that, and marks the writes that have passed for all their keys. */
extern void prechecks_wait(List *prechecks, List *numbers, List *deferred);

/* Whether a firing trigger can skip its check of a row.  May precheck the rows ahead. */
extern bool precheck_covers(OpenTable *table, Oid constraint, ItemPointer tid);

/* --- trigger_rows.c
 * The transaction's writes for which AFTER triggers are queued, in the order of that queue.
 *
 * Each has a number.  PostgreSQL remembers a new row by a ticket, a TID that
 * stands for the number, so the write need not wait for the row's true TID.
 */

/* The AFTER row triggers that one write queues.  Writes share it, until the transaction ends. */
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
	int last_row;	/* the number of the latest write that has this set */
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

#define NO_TRIGGER_ROW (-1)

typedef struct TriggerRow
{
	TriggerSet *set; /* NULL once the write has been rolled back */
	uint64 precheck; /* the precheck_period() in which it was found to pass its checks, or 0 */
	CommandId cid;
	SubTransactionId subtransaction;
	ItemPointerData old;   /* invalid for an insert */
	ItemPointerData new;   /* invalid without a ticket, and until the primary has answered */
	uint32 width : 29;	   /* of both */
	uint32 partial : 1;	   /* the precheck leaves out the checks that are deferred */
	uint32 tried_some : 1; /* a batch has been checked for its triggers' sake, without those... */
	uint32 tried_all : 1;  /* ...or with them */
} TriggerRow;

/* Notes a write.  "old" is NULL for an insert. */
extern int trigger_row_add(OpenTable *table, TriggerSet *set, CommandId cid, ItemPointer old);
extern TriggerRow *trigger_row(int number);
extern int trigger_rows_count(void);

extern ItemPointerData trigger_row_ticket(int number);
extern int trigger_row_of_ticket(const ItemPointerData *tid);

extern bool trigger_row_is_on(int number, const DistTable *table);

/* The write that replaced a row.  "hint" is an earlier one nearby, or NO_TRIGGER_ROW. */
extern int trigger_row_replacing(const DistTable *table, ItemPointer old, int hint);

/* Whether a row that a foreign key must check has been written since there were that many. */
extern bool trigger_rows_refer_since(Oid constraint, int since);

/* The writes to the same table that follow one, itself included: as many as make a batch. */
extern List *trigger_rows_ahead(int number);

/*
 * One version of a row, with its true TID; valid until the next call.  If it
 * is not at hand, those of the rows ahead are fetched with it.
 */
extern HeapTuple trigger_row_version(OpenTable *table, int number, bool new);

/* Offers a new version that is likely to be asked for. */
extern void trigger_row_keep(int number, HeapTuple tuple);

/*
 * A precheck holds for the current period.  That ends when the transaction itself may have removed
 * a parent, or a rollback may have released the locks.
 */
extern uint64 precheck_period(void);
extern void prechecks_invalidate(void);

#define trigger_row_is_prechecked(row)                                                             \
	((row)->precheck == precheck_period() && (!(row)->partial || immediate_checks_are_firing()))

/* Whether no trigger will look at the new version. */
#define trigger_row_needs_no_fetch(row) ((row)->set->only_checks && trigger_row_is_prechecked(row))

/* For a fetch of any version.  Returns false if the TID is to be fetched as usual. */
extern bool trigger_fetch(OpenTable *table, ItemPointer tid, TupleTableSlot *slot);

/* Tells which write's triggers are firing, or with NO_TRIGGER_ROW that nobody knows. */
extern void trigger_fetch_expect(int number);

#endif
