/*
 * lock_attempt.c
 *	  Taking locks on several nodes, all of them soon or none.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "base/util/subtransaction.h"
#include "storage/shell/shell.h"

typedef struct Attempt
{
	bool (*take_locks)(void *);
	void *arg;
	int patience_ms;
	bool succeeded;
} Attempt;

static bool
run_patiently(void *arg)
{
	Attempt *attempt = arg;
	int level = NewGUCNestLevel();

	if (attempt->patience_ms != NO_HURRY)
		(void) set_config_option("lock_timeout", psprintf("%d", attempt->patience_ms), PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	attempt->succeeded = attempt->take_locks(attempt->arg);
	AtEOXact_GUC(true, level);
	return attempt->succeeded;
}

bool
lock_attempt(bool (*take_locks)(void *), void *arg, int patience_ms)
{
	Attempt attempt = {take_locks, arg, patience_ms};
	ErrorData *error;

	/* A trigger may run DDL in the middle of a statement that writes. */
	writes_finish();
	error = subtransaction_run(run_patiently, &attempt);

	/* A deadlock shows before the timeout only if deadlock_timeout is short. */
	if (error != NULL &&
		(patience_ms == NO_HURRY || (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
									 error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)))
		ReThrowError(error);
	return attempt.succeeded && error == NULL;
}
