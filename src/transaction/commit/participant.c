/*
 * participant.c
 *	  Ends a link backend's transaction as its coordinator says.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "libpq/pqformat.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

/* The branch that this backend has prepared. */
static GlobalXact prepared;
static bool is_prepared;
static bool stays_exposed; /* after its commit, until the coordinator says otherwise */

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
	stays_exposed = pq_getmsgbyte(body) && can_be_undone(&prepared);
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
	progress_advance(position);
	fault_point("after-prepare");
}

/* If this fails the coordinator closes the link, which leaves the branch to recovery. */
static void
finish_prepared(bool commit)
{
	StartTransactionCommand();
	branch_finish_prepared(&prepared, commit, commit && stays_exposed);
	is_prepared = false;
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

/*
 * All nodes have committed, which this one could not know.  Forgetting the branch ends its
 * exposure.
 */
static void
handle_final(StringInfo body, StringInfo reply)
{
	if (is_prepared)
		elog(ERROR, "the prepared transaction has not committed");
	branch_forget(prepared.id, true);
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
