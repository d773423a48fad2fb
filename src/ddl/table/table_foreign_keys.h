/*
 * table_foreign_keys.h
 *	  Puts off the validation of foreign keys until ALTER TABLE has reached the leaves.
 */
#ifndef COLOCATE_TABLE_FOREIGN_KEYS_H
#define COLOCATE_TABLE_FOREIGN_KEYS_H

#include "nodes/plannodes.h"

typedef struct PostponedKeys PostponedKeys;

/* NULL unless the statement changes the columns of a shell.  Points *statement at a copy. */
extern PostponedKeys *foreign_keys_postpone(PlannedStmt **statement);

/* After the stock statement: marks the keys as valid, as they will be on the other nodes. */
extern void foreign_keys_restore(const PostponedKeys *postponed);

/* Validates those that the statement made or remade. */
extern void foreign_keys_validate(const PostponedKeys *postponed, bool rewritten);

#endif
