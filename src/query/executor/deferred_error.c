/*
 * deferred_error.c
 *	  Work whose error counts only if its result comes to be needed.
 */
#include "postgres.h"

#include "base/util/subtransaction.h"
#include "query/executor/internal.h"
#include "storage/shell/shell.h"

ErrorData *
run_deferring_error(bool (*work)(void *), void *arg)
{
	ErrorData *error;

	/*
	 * Rows that were buffered before would otherwise be sent from inside the subtransaction.  Its
	 * rollback would lose them, and their errors would be taken for the work's.
	 */
	writes_finish();
	error = subtransaction_run(work, arg);
	if (error == NULL)
		return NULL;
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
			ReThrowError(error);
		default:
			return error;
	}
}
