/*
 * trigger_checks.c
 *	  Proves ahead of their triggers that written rows satisfy their foreign keys.
 */
#include "postgres.h"

#include "storage/foreign_key/internal.h"

/* The rows that one foreign key concerns. */
typedef struct Check
{
	Oid constraint;
	int count;
	int *numbers;
	TupleTableSlot **rows;
	ReferencedRows *referenced;
} Check;

static Check *
check_for(List **checks, Oid constraint, int room)
{
	ListCell *cell;
	Check *check;

	foreach (cell, *checks)
		if (((Check *) lfirst(cell))->constraint == constraint)
			return lfirst(cell);

	check = palloc(sizeof(Check));
	*check = (Check){constraint, 0, palloc(room * sizeof(int)), palloc(room * sizeof(void *))};
	*checks = lappend(*checks, check);
	return check;
}

List *
trigger_checks_request(List *numbers, List *rows, List *deferred)
{
	List *checks = NIL;
	ListCell *number;
	ListCell *row;
	ListCell *cell;

	forboth (number, numbers, row, rows)
	{
		foreach (cell, trigger_row(lfirst_int(number))->set->checks)
		{
			Check *check;

			if (list_member_oid(deferred, lfirst_oid(cell)))
				continue;
			check = check_for(&checks, lfirst_oid(cell), list_length(rows));
			check->numbers[check->count] = lfirst_int(number);
			check->rows[check->count++] = lfirst(row);
		}
	}
	foreach (cell, checks)
	{
		Check *check = lfirst(cell);

		check->referenced = referenced_rows_request(check->constraint, check->rows, check->count);
	}
	return checks;
}

void
trigger_checks_wait(List *checks, List *numbers, List *deferred)
{
	List *failed = NIL;
	ListCell *cell;

	foreach (cell, checks)
	{
		const Check *check = lfirst(cell);
		const bool *satisfied = referenced_rows_wait(check->referenced);

		for (int i = 0; i < check->count; i++)
			if (!satisfied[i])
				failed = lappend_int(failed, check->numbers[i]);
	}

	foreach (cell, numbers)
	{
		TriggerRow *row = trigger_row(lfirst_int(cell));

		row->proof = proof_period();
		row->partial = trigger_set_count_checks(row->set, deferred) > 0;
	}
	foreach (cell, failed)
		trigger_row(lfirst_int(cell))->proof = 0;
}
