/*
 * explained.h
 *	  Looks through EXPLAIN ANALYZE, which makes a table or materialized view as CREATE does.
 */
#ifndef COLOCATE_EXPLAINED_H
#define COLOCATE_EXPLAINED_H

#include "tcop/utility.h"

/* The CreateTableAsStmt that EXPLAIN ANALYZE runs.  Any other statement is returned as it is. */
static inline Node *
statement_explained(Node *statement)
{
	Node *query = IsA(statement, ExplainStmt) ? ((ExplainStmt *) statement)->query : NULL;
	Node *inner = query != NULL && IsA(query, Query) ? ((Query *) query)->utilityStmt : NULL;

	/* The level is that of the inner statement only with ANALYZE. */
	return inner != NULL && IsA(inner, CreateTableAsStmt) &&
				   GetCommandLogLevel(statement) == LOGSTMT_DDL
			   ? inner
			   : statement;
}

#endif
