/*
 * advisory_calls.c
 *	  Stands in for PostgreSQL's functions for advisory locks.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/guc.h"

#include "base/util/interpose.h"
#include "transaction/advisory/internal.h"

/* How a function differs from pg_advisory_lock(). */
#define CALL_SHARED 0x01
#define CALL_XACT 0x02
#define CALL_TRY 0x04
#define CALL_UNLOCK 0x08

/* For colocate's own connections, which lock servers that may or may not be in one cluster. */
static bool local_locks;

static Datum
call(AdvisoryLock lock, int flags)
{
	bool granted;

	lock.mode = (flags & CALL_SHARED) ? ShareLock : ExclusiveLock;
	if (local_locks)
		lock.form += ADVISORY_KEY_LOCAL;
	if (flags & CALL_UNLOCK)
		PG_RETURN_BOOL(advisory_release(&lock));
	granted = advisory_acquire(&lock, !(flags & CALL_XACT), !(flags & CALL_TRY));
	if (flags & CALL_TRY)
		PG_RETURN_BOOL(granted);
	PG_RETURN_VOID();
}

/* A call from C does not say which function it is of, so each needs a stand-in of its own. */
#define DEFINE_BOTH_FORMS(stock, flags)                                                            \
	static Datum own_##stock##_int8(PG_FUNCTION_ARGS)                                              \
	{                                                                                              \
		uint64 key = PG_GETARG_INT64(0);                                                           \
                                                                                                   \
		return call((AdvisoryLock){key >> 32, (uint32) key, ADVISORY_KEY_INT8}, flags);            \
	}                                                                                              \
	static Datum own_##stock##_int4(PG_FUNCTION_ARGS)                                              \
	{                                                                                              \
		return call(                                                                               \
			(AdvisoryLock){PG_GETARG_INT32(0), PG_GETARG_INT32(1), ADVISORY_KEY_INT4_PAIR},        \
			flags);                                                                                \
	}

#define INTERPOSE_BOTH_FORMS(stock)                                                                \
	(INTERPOSE(stock##_int8, own_##stock##_int8), INTERPOSE(stock##_int4, own_##stock##_int4))

DEFINE_BOTH_FORMS(pg_advisory_lock, 0)
DEFINE_BOTH_FORMS(pg_advisory_lock_shared, CALL_SHARED)
DEFINE_BOTH_FORMS(pg_advisory_xact_lock, CALL_XACT)
DEFINE_BOTH_FORMS(pg_advisory_xact_lock_shared, CALL_XACT | CALL_SHARED)
DEFINE_BOTH_FORMS(pg_try_advisory_lock, CALL_TRY)
DEFINE_BOTH_FORMS(pg_try_advisory_lock_shared, CALL_TRY | CALL_SHARED)
DEFINE_BOTH_FORMS(pg_try_advisory_xact_lock, CALL_TRY | CALL_XACT)
DEFINE_BOTH_FORMS(pg_try_advisory_xact_lock_shared, CALL_TRY | CALL_XACT | CALL_SHARED)
DEFINE_BOTH_FORMS(pg_advisory_unlock, CALL_UNLOCK)
DEFINE_BOTH_FORMS(pg_advisory_unlock_shared, CALL_UNLOCK | CALL_SHARED)

static Datum
unlock_all(PG_FUNCTION_ARGS)
{
	advisory_release_all();
	PG_RETURN_VOID();
}

void
advisory_init(void)
{
	INTERPOSE_BOTH_FORMS(pg_advisory_lock);
	INTERPOSE_BOTH_FORMS(pg_advisory_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_advisory_xact_lock);
	INTERPOSE_BOTH_FORMS(pg_advisory_xact_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_lock);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_xact_lock);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_xact_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_advisory_unlock);
	INTERPOSE_BOTH_FORMS(pg_advisory_unlock_shared);
	INTERPOSE(pg_advisory_unlock_all, unlock_all);
	DefineCustomBoolVariable("colocate.local_advisory_locks",
							 "Keeps advisory locks to one node, for internal use.", NULL,
							 &local_locks, false, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE,
							 NULL, NULL, NULL);
	lock_step_init();
}
