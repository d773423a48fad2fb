/*
 * table_ddl.h
 *	  What a utility statement means for distributed tables and their leaves.
 *
 * The utility hook brackets every statement with these calls, whether or not
 * the statement is propagated to other nodes:
 *
 *	  coordinator:  before, the stock statement, after, the other nodes run it, finish
 *	  other nodes:  before, the stock statement, after
 *
 * They find out by themselves which shells the statement changed or dropped,
 * by whatever cascade, and bring the catalog and the leaves of every node in
 * line.  So nobody else calls leaves_reconcile().
 *
 * Not to be propagated to other nodes: CREATE TABLE [AS], since finish shares the
 * table if it is to be distributed; and TRUNCATE, REINDEX and CLUSTER, which
 * reach every node's leaves from here.
 */
#ifndef COLOCATE_TABLE_DDL_H
#define COLOCATE_TABLE_DDL_H

#include "nodes/plannodes.h"
#include "tcop/utility.h"

typedef struct TableDdl TableDdl;

/*
 * Refuses what a distributed table cannot do.  Takes the colocate.* options
 * off CREATE TABLE [AS], by pointing *statement at a copy.  Returns NULL if
 * there is nothing to do, which the other two accept.
 */
extern TableDdl *table_ddl_before(PlannedStmt **statement, ProcessUtilityContext context);

/* Checks the outcome, while the other nodes still have the tables as they were. */
extern void table_ddl_after(TableDdl *ddl);

/* Distributes a new table, mends leaves, and stores the rows of a rewritten table again. */
extern void table_ddl_finish(TableDdl *ddl);

#endif
