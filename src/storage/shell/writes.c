/*
 * writes.c
 *	  Begins and completes buffered writes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/internal.h"
#include "storage/write/write.h"

static void
complete_writes(bool settle)
{
	Oid user;
	int security_context;

	if (!workspace->has_writes || serving_link())
		return;
	if (workspace->nest_level != GetCurrentTransactionNestLevel())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use a distributed table in this subtransaction"),
				errdetail("It began in the middle of a statement that writes to one."));

	/* Index expressions must not run with the rights of whoever happens to flush. */
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(workspace->user, workspace->security_context);
	workspace_enter();

	unique_swaps_check();
	inserts_release();
	trigger_batch_complete();
	global_entries_release();
	outbox_wait();
	changes_flush();
	if (settle)
		chain_settle();

	workspace_leave();
	SetUserIdAndSecContext(user, security_context);
}

void
writes_flush(void)
{
	if (workspace != NULL && !workspace_entered())
		complete_writes(false);
}

void
writes_finish(void)
{
	if (workspace == NULL || workspace_entered())
		return;
	complete_writes(true);
	workspace_close();
}

void
writes_forget_rows(void)
{
	if (workspace_entered())
		return;
	row_cache_reset();
	chain_forget_locks();
	proofs_void();
	trigger_fetch_expect(NO_TRIGGER_ROW);
}

static void
enter(void)
{
	static uint64 known_version;

	/* A table that has been placed anew has other rows at the same TIDs. */
	if (known_version != catalog_version())
		writes_forget_rows();
	known_version = catalog_version();

	if (workspace_entered())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot lock or write rows of a distributed table from an index expression"));
	if (workspace != NULL && (workspace->nest_level != GetCurrentTransactionNestLevel() ||
							  workspace->user != GetUserId()))
		writes_finish();
	workspace_enter();
}

static void
note_write(CommandId cid)
{
	workspace->first_cid = workspace->has_writes ? Min(workspace->first_cid, cid) : cid;
	workspace->last_cid = Max(workspace->last_cid, cid);
	workspace->has_writes = true;
}

OpenTable *
storage_enter(Relation shell)
{
	enter();
	return open_table(RelationGetRelid(shell));
}

OpenTable *
storage_enter_to_write(Relation shell, CommandId cid)
{
	enter();
	note_write(cid);
	return open_table(RelationGetRelid(shell));
}

void
changes_write(StringInfo reply)
{
	if (serving_link())
		writes_finish();
	changes_reply(reply);
}

void
changes_forward(int node, StringInfo reply)
{
	bool was_open = workspace != NULL;

	enter();
	note_write(GetCurrentCommandId(false));
	if (changes_receive(node, reply))
		row_cache_reset();
	workspace_leave();
	if (!was_open)
		writes_finish();
}

void
writes_settle_for(Snapshot snapshot)
{
	if (workspace == NULL || workspace_entered() || !workspace->relocates_descendants ||
		snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC ||
		snapshot->curcid <= workspace->first_cid)
		return;
	writes_finish();
	snapshot->curcid = GetCurrentCommandId(false);
}

void
writes_hand_over(void)
{
	writes_settle_for(ActiveSnapshotSet() ? GetActiveSnapshot() : NULL);
	writes_finish();
	writes_forget_rows();
}
