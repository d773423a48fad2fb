/*
 * internal.h
 *	  What the files of statement/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_STATEMENT_INTERNAL_H
#define COLOCATE_STATEMENT_INTERNAL_H

#include "base/util/utility_call.h"
#include "ddl/statement/statement.h"

/* --- concurrently.c: What the statements with CONCURRENTLY have in common. */

/* Commits, and goes on without a snapshot. */
extern void next_transaction(void);

extern void run_with_event_triggers(Node *statement, void (*run)(void *), void *arg);

/* --- concurrent_detach.c: DETACH PARTITION ... CONCURRENTLY and FINALIZE on distributed tables. */

extern void concurrent_detach_init(void);

/* Runs such a statement on every node.  Returns false for any other. */
extern bool concurrent_detach_run(Node *statement, ProcessUtilityContext context);

/* --- concurrent_fill.c: Fills the directory of a global index while its table is being written. */

/* Takes many transactions, and returns in a new one.  All writers must know that it is ready. */
extern void concurrent_fill(Oid relid, Oid index);

/* --- concurrent_index.c
 * CREATE INDEX CONCURRENTLY and DROP INDEX CONCURRENTLY on distributed tables.
 */

extern void concurrent_index_init(void);

/*
 * Runs such a statement on every node, in place of the stock statement and of
 * table_ddl_before() and its like.  Returns false for any other statement.
 */
extern bool concurrent_index_run(Node *statement, const char *query, ProcessUtilityContext context);

/* --- dialect.c: Names from other databases that PostgreSQL parses, but would not find. */

/* Returns a changed copy if the statement is about a distributed table, and else the statement. */
extern PlannedStmt *dialect_adapt(PlannedStmt *statement);

/* --- utility.c: The hook that propagates utility statements to the other nodes. */

/* For hooks.c. */
extern void ddl_utility(UtilityCall *call);

/* --- build.c */

extern void build_init(void);

/* Whether this backend is running a definition. */
extern bool building(void);

/* For hooks.c. */
extern void build_guard_function(Oid function);

/* --- replay.c */

extern void replay_init(void);

/* Runs what replay_parse() returns, without event triggers. */
extern void replay_run(PlannedStmt *statement, const char *sql);

/* Runs DDL whose rows the coordinator has checked. */
extern void replay_call(void (*run)(void *), void *arg);

/* Whether this backend is inside one of those. */
extern bool replaying(void);

/* For hooks.c. */
extern bool replay_permits_query(bool raise_error);
extern bool replay_sees_no_rows(const RangeTblEntry *entry);

#endif
