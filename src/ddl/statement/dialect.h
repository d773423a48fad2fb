/*
 * dialect.h
 *	  Names from other databases that PostgreSQL parses, but would not find.
 */
#ifndef COLOCATE_DIALECT_H
#define COLOCATE_DIALECT_H

#include "nodes/plannodes.h"

/* Returns a changed copy if the statement is about a distributed table, and else the statement. */
extern PlannedStmt *dialect_adapt(PlannedStmt *statement);

#endif
