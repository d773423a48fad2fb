/*
 * late_checks.h
 *	  Queues the foreign keys' triggers for a row that was updated on its node.
 */
#ifndef COLOCATE_LATE_CHECKS_H
#define COLOCATE_LATE_CHECKS_H

#include "storage/write/row_op.h"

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

#endif
