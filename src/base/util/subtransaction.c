/*
 * subtransaction.c
 *	  Work that can be undone without failing the transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "base/util/subtransaction.h"

ErrorData *
subtransaction_run(bool (*work)(void *), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile bool kept = false;

	BeginInternalSubTransaction(NULL);

	/* What the function allocates must outlast the subtransaction's own memory. */
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		if (work(arg))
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
	return error;
}
