/*
 * trigger_rows.h
 *	  The transaction's writes for which AFTER triggers are queued, in the order of that queue.
 *
 * Each has a number.  PostgreSQL remembers a new row by a ticket, a TID that
 * stands for the number, so the write need not wait for the row's true TID.
 */
#ifndef COLOCATE_TRIGGER_ROWS_H
#define COLOCATE_TRIGGER_ROWS_H

#include "storage/foreign_key/check_timing.h"
#include "storage/foreign_key/trigger_set.h"
#include "storage/write/row_op.h"

#define NO_TRIGGER_ROW (-1)

typedef struct TriggerRow
{
	TriggerSet *set; /* NULL once the write has been rolled back */
	uint64 proof;	 /* the proof_period() in which it was found to pass its checks, or 0 */
	CommandId cid;
	SubTransactionId subtransaction;
	ItemPointerData old;   /* invalid for an insert */
	ItemPointerData new;   /* invalid without a ticket, and until the primary has answered */
	uint32 width : 29;	   /* of both */
	uint32 partial : 1;	   /* the proof leaves out the checks that are deferred */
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
extern bool trigger_row_replaces(int number, const DistTable *table, ItemPointer old);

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
 * A proof holds until the transaction itself may have removed the row that it
 * rests on, or has let go of the lock.
 */
extern uint64 proof_period(void);
extern void proofs_void(void);

#define trigger_row_is_proven(row)                                                                 \
	((row)->proof == proof_period() && (!(row)->partial || immediate_checks_are_firing()))

/* Whether no trigger will look at the new version. */
#define trigger_row_is_settled(row) ((row)->set->only_checks && trigger_row_is_proven(row))

/* For the end of a subtransaction that aborts, or with level 0 of the transaction. */
extern void trigger_rows_abort(int nest_level);

#endif
