/*
 * concurrently.c
 *	  What the statements with CONCURRENTLY have in common, which run in place of PostgreSQL's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/event_trigger.h"
#include "utils/snapmgr.h"

#include "ddl/statement/internal.h"

void
next_transaction(void)
{
	while (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
	StartTransactionCommand();

	/* No phase may hold a snapshot for which a later one waits. */
	XactIsoLevel = XACT_READ_COMMITTED;
}

void
run_with_event_triggers(Node *statement, void (*run)(void *), void *arg)
{
	bool has_event_state = EventTriggerBeginCompleteQuery();

	PG_TRY();
	{
		EventTriggerDDLCommandStart(statement);
		run(arg);
		EventTriggerSQLDrop(statement);
		EventTriggerDDLCommandEnd(statement);
	}
	PG_FINALLY();
	{
		if (has_event_state)
			EventTriggerEndCompleteQuery();
	}
	PG_END_TRY();
}
