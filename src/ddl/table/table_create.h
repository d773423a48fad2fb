/*
 * table_create.h
 *	  CREATE TABLE and CREATE TABLE AS, for tables that are to be distributed.
 */
#ifndef COLOCATE_TABLE_CREATE_H
#define COLOCATE_TABLE_CREATE_H

#include "nodes/plannodes.h"

typedef struct NewTable NewTable;

/* Whether the statement creates a table that is to be distributed, if it can be. */
extern bool new_table_is_wanted(Node *statement);

/* NULL for another statement, or a table that stays local.  May point *statement at a copy. */
extern NewTable *new_table_begin(PlannedStmt **statement);

/* "changes" are the TableChanges of the stock statement. */
extern void new_table_finish(const NewTable *table, List *changes);

#endif
