/*
 * lock_attempt.c
 *	  Taking locks on several nodes, all of them soon or none.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "storage/lock_attempt.h"
#include "storage/writes.h"

static bool
run_within(bool (*take_locks)(void *), void *arg, int patience_ms)
{
	int level = NewGUCNestLevel();
	bool result;

	(void) set_config_option("lock_timeout", psprintf("%d", patience_ms), PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	result = take_locks(arg);
	AtEOXact_GUC(true, level);
	return result;
}

bool
lock_attempt(bool (*take_locks)(void *), void *arg, int patience_ms)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile bool kept = false;

	/* A trigger may run DDL in the middle of a statement that writes. */
	writes_finish();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		if (patience_ms == NO_HURRY ? take_locks(arg) : run_within(take_locks, arg, patience_ms))
		{
			ReleaseCurrentSubTransaction();
			kept = true;
		}
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	if (!kept)
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	/* A deadlock shows before the timeout only if deadlock_timeout is short. */
	if (error != NULL &&
		(patience_ms == NO_HURRY || (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
									 error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)))
		ReThrowError(error);
	return kept;
}
