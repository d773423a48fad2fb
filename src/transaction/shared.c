/*
 * shared.c
 *	  What this server keeps in shared memory about transactions across nodes.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "transaction/shared.h"
#include "transaction/standing.h"

#define SHARED_NAME "colocate transactions"

SharedState *shared;

static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

/* A backend has one branch at a time, and an orphan is a prepared transaction. */
static int
max_branches(void)
{
	return MaxBackends + max_prepared_xacts;
}

static Size
shared_size(void)
{
	return sizeof(SharedState) + MaxBackends * (sizeof(BackendOrigin) + sizeof(int64)) +
		   max_branches() * sizeof(Branch);
}

static void
request_shared_memory(void)
{
	if (next_shmem_request != NULL)
		next_shmem_request();
	RequestAddinShmemSpace(shared_size());
	RequestNamedLWLockTranche(SHARED_NAME, 1);
}

static void
attach_shared_memory(void)
{
	bool found;

	if (next_shmem_startup != NULL)
		next_shmem_startup();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct(SHARED_NAME, shared_size(), &found);
	if (!found)
	{
		memset(shared, 0, shared_size());
		shared->lock = &GetNamedLWLockTranche(SHARED_NAME)->lock;
		shared->backends = (BackendOrigin *) (shared + 1);
		shared->pins = (int64 *) (shared->backends + MaxBackends);
		shared->branches = (Branch *) (shared->pins + MaxBackends);
		shared->max_branches = max_branches();
	}
	LWLockRelease(AddinShmemInitLock);
}

void
shared_init(void)
{
	next_shmem_request = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = attach_shared_memory;
}

DatabaseState *
shared_find_database(Oid database)
{
	static int last;

	if (shared->databases[last].database == database)
		return &shared->databases[last];
	for (last = MAX_DATABASES - 1; last > 0; last--)
		if (shared->databases[last].database == database)
			return &shared->databases[last];
	return shared->databases[0].database == database ? &shared->databases[0] : NULL;
}

/* Random digests match no baseline, so readers prove their cuts anew after a restart. */
static void
add_database(void)
{
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		DatabaseState *state = &shared->databases[i];

		if (state->worker_wanted || state->worker_latch != NULL)
			continue;
		memset(state, 0, sizeof(DatabaseState));
		if (!pg_strong_random(state->digests, sizeof(state->digests)))
			elog(ERROR, "could not generate random digests");
		state->standing.started = steady_clock();
		state->database = MyDatabaseId;
		state->worker_wanted = true;
		return;
	}
	ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("at most %d databases of a server can belong to clusters", MAX_DATABASES));
}

DatabaseState *
shared_lock(LWLockMode mode)
{
	for (;;)
	{
		DatabaseState *state;

		LWLockAcquire(shared->lock, mode);
		state = shared_find_database(MyDatabaseId);
		if (state != NULL)
			return state;
		shared_unlock();

		LWLockAcquire(shared->lock, LW_EXCLUSIVE);
		if (shared_find_database(MyDatabaseId) == NULL)
			add_database();
		shared_unlock();
	}
}
