/*
 * ddl_function.c
 *	  colocate.ddl(text): the new syntax for callers that only have SPI, such as PL/pgSQL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/grammar/internal.h"

PG_FUNCTION_INFO_V1(colocate_ddl);

/* Positions count in the argument, and not in the query that the client sent. */
static void
point_into_argument(void *arg)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(arg);
	}
}

static void
require_ddl(RawStmt *raw)
{
	/* The statements about zones have become calls. */
	if (GetCommandLogLevel(raw->stmt) != LOGSTMT_DDL && !IsA(raw->stmt, CallStmt))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("colocate.ddl() cannot run %s", CreateCommandName(raw->stmt)),
				errhint("Pass it only statements that create, alter or drop something."));
}

static void
run_statement(RawStmt *raw, const char *text)
{
	List *queries;
	ListCell *cell;

	PushActiveSnapshot(GetTransactionSnapshot());
	queries = pg_analyze_and_rewrite_fixedparams(raw, text, NULL, 0, NULL);
	foreach (cell, pg_plan_queries(queries, text, CURSOR_OPT_PARALLEL_OK, NULL))
		ProcessUtility(lfirst(cell), text, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver,
					   NULL);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

Datum
colocate_ddl(PG_FUNCTION_ARGS)
{
	char *source = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback callback = {error_context_stack, point_into_argument, source};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate.ddl", ALLOCSET_DEFAULT_SIZES);
	List *statements;
	ListCell *cell;

	error_context_stack = &callback;
	statements = grammar_parse(source);
	foreach (cell, statements)
		require_ddl(lfirst(cell));

	CommandCounterIncrement();
	foreach (cell, statements)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		run_statement(lfirst(cell), source);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	error_context_stack = callback.previous;

	MemoryContextDelete(scratch);
	PG_RETURN_VOID();
}
