/*
 * internal.h
 *	  What the files of foreign_key/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_FOREIGN_KEY_INTERNAL_H
#define COLOCATE_FOREIGN_KEY_INTERNAL_H

#include "storage/foreign_key/foreign_key.h"

/* --- check_timing.c */

/* For the end of a subtransaction that aborts, or with level 0 of the transaction. */
extern void check_timing_abort(int nest_level);

/* The OIDs of a table's foreign keys whose triggers cannot be firing now. */
extern List *checks_deferred(Relation table);

/* --- precheck.c */

extern void precheck_init(void);

/* --- trigger_rows.c */

/* For the end of a subtransaction that aborts, or with level 0 of the transaction. */
extern void trigger_rows_abort(int nest_level);

/* The write whose rows a trigger has fetched last, or NO_TRIGGER_ROW. */
extern int trigger_row_firing(void);

#endif
