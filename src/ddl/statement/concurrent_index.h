/*
 * concurrent_index.h
 *	  CREATE INDEX CONCURRENTLY and DROP INDEX CONCURRENTLY on distributed tables.
 */
#ifndef COLOCATE_CONCURRENT_INDEX_H
#define COLOCATE_CONCURRENT_INDEX_H

#include "tcop/utility.h"

extern void concurrent_index_init(void);

/*
 * Runs such a statement on every node, in place of the stock statement and of
 * the calls in table_ddl.h.  Returns false for any other statement.
 */
extern bool concurrent_index_run(Node *statement, const char *query, ProcessUtilityContext context);

#endif
