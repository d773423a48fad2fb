/*
 * shared.c
 *	  What this server keeps in shared memory about transactions across nodes.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "miscadmin.h"

#include "base/util/shared_area.h"
#include "transaction/daemon/internal.h"

SharedState *shared;

/* A backend has one branch at a time.  An orphan is prepared, or is what a backend has left. */
static int
max_branches(void)
{
	return 2 * MaxBackends + max_prepared_xacts;
}

static Size
shared_size(void)
{
	return sizeof(SharedState) + MaxBackends * (sizeof(BackendOrigin) + sizeof(int64)) +
		   max_branches() * sizeof(Branch);
}

static void
attach_shared(const char *name, LWLock *lock)
{
	bool found;

	shared = ShmemInitStruct(name, shared_size(), &found);
	if (!found)
	{
		memset(shared, 0, shared_size());
		shared->lock = lock;
		shared->backends = (BackendOrigin *) (shared + 1);
		shared->pins = (int64 *) (shared->backends + MaxBackends);
		shared->branches = (Branch *) (shared->pins + MaxBackends);
		shared->max_branches = max_branches();
		ConditionVariableInit(&shared->branch_changed);
	}
}

Identities *
shared_identities(bool make)
{
	DatabaseState *state = shared_find_database(MyDatabaseId);

	if (state == NULL && make)
	{
		state = shared_lock(LW_SHARED);
		shared_unlock();
	}
	return state != NULL ? &state->identities : NULL;
}

void
shared_init(void)
{
	static const SharedArea area = {"colocate transactions", shared_size, attach_shared};

	shared_area_register(&area);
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

static void
add_database(void)
{
	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		DatabaseState *state = &shared->databases[i];

		if (state->worker_wanted || state->worker_latch != NULL)
			continue;
		memset(state, 0, sizeof(DatabaseState));
		state->since = steady_clock();
		SpinLockInit(&state->identities.mutex);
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
	Assert(!LWLockHeldByMe(shared->lock));
	for (;;)
	{
		DatabaseState *state;

		LWLockAcquire(shared->lock, mode);
		state = shared_find_database(MyDatabaseId);
		if (state != NULL)
			return state;
		shared_unlock();

		/* Another backend may add the entry while we hold no lock. */
		LWLockAcquire(shared->lock, LW_EXCLUSIVE);
		if (shared_find_database(MyDatabaseId) == NULL)
			add_database();
		shared_unlock();
	}
}
