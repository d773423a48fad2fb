/*
 * origin.c
 *	  For which session each backend of this node works.
 *
 * A transaction has one backend on each node that it uses.  Each of them publishes the same
 * *origin*, by which the deadlock detector and the views know them as one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/link/link.h"
#include "transaction/daemon/internal.h"

static void
clear_origin(int code, Datum arg)
{
	shared->backends[my_proc_number()].pid = 0;
}

void
origin_publish(const Origin *origin)
{
	static bool exit_registered;

	if (!exit_registered)
		on_shmem_exit(clear_origin, 0);
	exit_registered = true;
	shared->backends[my_proc_number()] = (BackendOrigin){MyProcPid, MyDatabaseId, *origin};
	worker_ensure();
}

/* A link backend keeps its origin, since one request may run several transactions. */
void
origin_withdraw(void)
{
	if (links_origin() != NULL && !serving_link())
		clear_origin(0, 0);
}

/*
 * The coordinator stores its xid, and then asks whether it still has its locks on parent rows
 * (confirm_locks()).  A remover of such a row gets the lock, and then has committing_transactions()
 * read the xids.  If the store could become visible after the answer, the coordinator might find
 * its lock held, lose it, and still be missed by the remover.  This memory barrier and the one
 * below rule that out.
 */
void
origin_publish_committing(void)
{
	Assert(shared->backends[my_proc_number()].pid == MyProcPid);
	shared->backends[my_proc_number()].committing = GetTopTransactionIdIfAny();
	pg_memory_barrier();
}

List *
committing_transactions(void)
{
	List *xids = NIL;

	pg_memory_barrier();
	for (int i = 0; i < MaxBackends; i++)
	{
		BackendOrigin backend = shared->backends[i];

		if (backend.pid != 0 && backend.database == MyDatabaseId &&
			TransactionIdIsValid(backend.committing))
			xids = lappend_oid(xids, backend.committing);
	}
	return xids;
}

Origin
origin_of(int pid)
{
	for (int i = 0; i < MaxBackends; i++)
		if (shared->backends[i].pid == pid && shared->backends[i].database == MyDatabaseId)
			return shared->backends[i].origin;
	return (Origin){cluster_get()->self, pid, 0};
}
