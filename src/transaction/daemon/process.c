/*
 * process.c
 *	  What the extension's background processes have in common.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/lock.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "base/util/clock.h"
#include "network/dial/dial.h"
#include "transaction/daemon/internal.h"

BackgroundWorker
process_describe(const char *name, const char *function)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
	};

	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_library_name, "colocate", sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

static void
take_signals(void)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
}

static void
override_settings(void)
{
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);

	/* A task that waited for a lock would hold up recovery and the search for deadlocks. */
	SetConfigOption("lock_timeout", "1s", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("colocate.slot_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET, PGC_S_OVERRIDE);
}

void
process_start(Oid database)
{
	take_signals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	override_settings();
	own_slot_class = SLOT_BACKGROUND;
}

void
process_start_in(const char *database)
{
	take_signals();
	BackgroundWorkerInitializeConnection(database, NULL, 0);
	override_settings();
	own_slot_class = SLOT_SUPERUSER;
}

bool
process_run_transaction(void (*work)(void *), void *arg)
{
	volatile bool committed = false;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		PushActiveSnapshot(GetTransactionSnapshot());
		work(arg);
		PopActiveSnapshot();
		CommitTransactionCommand();
		committed = true;
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return committed;
}

void
process_commit_without_standby(void)
{
	(void) set_config_option("synchronous_commit", "local", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

void
process_catch_up(void)
{
	if (catchupInterruptPending)
		ProcessCatchupInterrupt();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

void
process_nap(long milliseconds)
{
	pause_for(milliseconds);
	process_catch_up();
}

/*
 * dropdb() and its like lock the database before they wait for its sessions to leave, so this tries
 * the lock that InitPostgres() takes for a new session.
 *
 * It answers no while a session there holds an advisory lock.  If our processes left, the lease
 * would run out and that session would be ended, so that a DROP DATABASE would succeed which should
 * have failed because of it.
 */
bool
database_is_locked(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return !lock_holders_exist(database);
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}
