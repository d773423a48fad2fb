/*
 * participant.c
 *	  Ends a link backend's transaction as its coordinator says.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

/* The branch that this backend has prepared. */
static GlobalXact prepared;
static bool is_prepared;

static void
handle_prepare(StringInfo body, StringInfo reply)
{
	XLogRecPtr position;

	fault_point("before-prepare");
	if (max_prepared_xacts == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("prepared transactions are disabled on node \"%s\"",
					   cluster_get()->members[cluster_get()->self].name),
				errhint("Set max_prepared_transactions there to at least max_connections."));

	prepared = global_xact_read(body);
	progress_store(prepared.coordinator, progress_read(body));
	position = branch_begin(&prepared, serve_origin(), false);
	PG_TRY();
	{
		/* This must follow branch_begin(), for the reason given in prepare_participants(). */
		epoch_recheck();
		serve_prepare(global_xact_gid(&prepared));
	}
	PG_CATCH();
	{
		/* The error may have left LWLocks held, and the abort that releases them comes later. */
		LWLockReleaseAll();
		branch_forget(prepared.id, false);
		PG_RE_THROW();
	}
	PG_END_TRY();
	is_prepared = true;
	write_facts.overtaken = vote_was_overtaken();
	progress_advance(position);
	fault_point("after-prepare");
}

/* If this fails the coordinator closes the link, which leaves the branch to recovery. */
static void
finish_prepared(bool commit)
{
	StartTransactionCommand();
	branch_finish_prepared(&prepared, commit);
	is_prepared = false;

	/* The coordinator has committed before us, and its request has raised our clock above that. */
	if (commit && node_set_size(prepared.nodes) == 2)
		branch_complete(prepared.id, timeline_own_commit());
	serve_commit();
}

static void
handle_commit_prepared(StringInfo body, StringInfo reply)
{
	if (!is_prepared)
		elog(ERROR, "there is no prepared transaction to commit");
	fault_point("before-commit-prepared");
	finish_prepared(true);
	fault_point("after-commit-prepared");
}

/* All nodes have committed, which this one could not know. */
static void
handle_final(StringInfo body, StringInfo reply)
{
	if (is_prepared)
		elog(ERROR, "the prepared transaction has not committed");
	branch_complete(prepared.id, pq_getmsgint64(body));
}

static void
commit_with_durability(int durability)
{
	int saved = synchronous_commit;

	synchronous_commit = durability;
	PG_TRY();
	{
		serve_commit();
	}
	PG_FINALLY();
	{
		synchronous_commit = saved;
	}
	PG_END_TRY();
}

static void
handle_commit(StringInfo body, StringInfo reply)
{
	fault_point("before-commit");
	epoch_recheck();
	commit_with_durability(pq_getmsgint(body, 4));
	fault_point("after-commit");
}

/* The transaction has at most locked rows, so its commit need not reach the disk. */
static void
handle_release(StringInfo body, StringInfo reply)
{
	commit_with_durability(SYNCHRONOUS_COMMIT_OFF);
}

static void
handle_rollback(StringInfo body, StringInfo reply)
{
	fault_point("before-rollback");
	if (is_prepared)
		finish_prepared(false);
	else
		serve_rollback(pq_getmsgint(body, 4));
}

/* Recovery would take such a transaction for one of ours. */
void
participant_reserve_gids(const Query *query)
{
	TransactionStmt *stmt = (TransactionStmt *) query->utilityStmt;

	if (stmt != NULL && IsA(stmt, TransactionStmt) && stmt->kind == TRANS_STMT_PREPARE &&
		strncmp(stmt->gid, GID_PREFIX, strlen(GID_PREFIX)) == 0)
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("transaction identifier \"%s\" is reserved", stmt->gid),
				errhint("Choose one that does not start with \"%s\".", GID_PREFIX));
}

static TransactionId
prepared_xid(const char *gid)
{
	TransactionId xid = InvalidTransactionId;
	bool isnull;

	/* FinishPreparedTransaction() would leak the record of a SERIALIZABLE snapshot. */
	if (!FirstSnapshotSet)
		XactIsoLevel = XACT_READ_COMMITTED;
	SPI_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (SPI_execute_with_args("SELECT transaction FROM pg_catalog.pg_prepared_xact() "
							  "WHERE gid OPERATOR(pg_catalog.=) $1",
							  1, (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(gid)}, NULL, true,
							  1) < 0)
		elog(ERROR, "could not list the prepared transactions");
	PopActiveSnapshot();
	if (SPI_processed > 0)
		xid = DatumGetTransactionId(
			SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	return xid;
}

/* PostgreSQL calls no callback for the transaction that a user's COMMIT PREPARED commits. */
void
commit_prepared_utility(UtilityCall *call)
{
	const TransactionStmt *stmt = (TransactionStmt *) call->statement->utilityStmt;
	TransactionId xid;

	if (IsA(stmt, TransactionStmt) && stmt->kind == TRANS_STMT_COMMIT_PREPARED &&
		!IsTransactionBlock() && !IsSubTransaction() && !RecoveryInProgress() &&
		shared_find_database(MyDatabaseId) != NULL &&
		TransactionIdIsValid(xid = prepared_xid(stmt->gid)))
	{
		timeline_begin_commit((TimedCommit){xid, true, ROWS_ANY}, true);
		utility_call_continue(call);
		timeline_end_commit();
	}
	else
		utility_call_continue(call);
}

void
participant_init(void)
{
	request_register_special(REQUEST_PREPARE, handle_prepare, HANDLER_CONTROL);
	request_register_special(REQUEST_COMMIT_PREPARED, handle_commit_prepared, HANDLER_CONTROL);
	request_register_special(REQUEST_FINAL, handle_final, HANDLER_CONTROL);
	request_register_special(REQUEST_COMMIT, handle_commit, HANDLER_CONTROL);
	request_register_special(REQUEST_RELEASE, handle_release, HANDLER_CONTROL);
	request_register_special(REQUEST_ROLLBACK, handle_rollback, HANDLER_CONTROL);
}
