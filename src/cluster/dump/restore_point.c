/*
 * restore_point.c
 *	  One named point in the WAL of every node, all showing the same transactions.
 *
 * The nodes write their points at slightly different times, and a commit in between could be
 * restored in part.  There are two ways for that to happen.
 *
 * A transaction that commits on several nodes could do so before the point on one and after it on
 * another.  Closing the gates prevents that.
 *
 * A transaction that commits on one node passes no gate.  It could insert a row after node A's
 * point, and a second one could then insert a row that refers to it before node B's point.  So
 * every writer briefly locks colocate.commit_hold before it commits, and the maker of the points
 * holds a conflicting lock on all nodes.  A writer that is already past the lock may end on either
 * side of its node's point, since any writer that sees its rows must wait for the lock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "cluster/dump/internal.h"
#include "cluster/members/members.h"
#include "ddl/schema/schema.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/notify/notify.h"

#define COMMAND "colocate.create_restore_point()"

/*
 * A link backend that only delivers notifications has a transaction id, but writes no rows.  It
 * must not wait, because the maker of the points may have notifications queued behind its own.
 */
void
restore_point_await(void)
{
	LOCKTAG tag;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) || delivering_for_peer() ||
		!catalog_ready())
		return;
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, get_relname_relid("commit_hold", catalog_namespace()));
	(void) LockAcquire(&tag, RowExclusiveLock, false, false);
	LockRelease(&tag, RowExclusiveLock, false);
}

/*
 * Closed gates stop new commits, but a crash may have left one that is decided and still prepared
 * on some node.  Such a branch has a commit record, and recovery will soon finish it.
 */
static bool
any_half_committed(NodeSet nodes)
{
	List *prepared = command_run(nodes, EFFECT_READS,
								 "SELECT split_part(gid, ':', 3) FROM pg_prepared_xacts "
								 "WHERE gid LIKE 'colocate:%' AND database = current_database()",
								 0, NULL);
	StringInfo ids = makeStringInfo();
	ListCell *cell;

	foreach (cell, prepared)
		appendStringInfo(ids, "%s ", ((CommandRow *) lfirst(cell))->values[0]);
	return prepared != NIL && command_run(nodes, EFFECT_READS,
										  "SELECT 1 FROM colocate.commit_record "
										  "WHERE to_hex(id) = ANY (string_to_array($1, ' '))",
										  1, (const char *[]){ids->data}) != NIL;
}

static void
hold_commits(NodeSet nodes)
{
	Moment deadline = after_milliseconds(node_timeout);

	gates_close(nodes);
	while (any_half_committed(nodes))
	{
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("a transaction has committed on some of its nodes only"),
					errhint("See colocate.in_doubt on each node."));
		pause_for(20);
	}
	command_run(nodes, EFFECT_LOCKS, "LOCK colocate.commit_hold IN SHARE MODE", 0, NULL);
	if (cluster_get()->roster != nodes)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the cluster's members have changed meanwhile"), errhint("Try again."));
}

/* So that no node is left with a point that the others lack. */
static void
check_wal_level(NodeSet nodes)
{
	List *rows = command_run(nodes, EFFECT_READS,
							 "SELECT 1 WHERE current_setting('wal_level') = 'minimal'", 0, NULL);

	if (rows != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" has wal_level = minimal",
					   cluster_get()->members[((CommandRow *) linitial(rows))->node].name),
				errhint("Set it to \"replica\" on every node."));
}

PG_FUNCTION_INFO_V1(colocate_create_restore_point);

Datum
colocate_create_restore_point(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const char *name;
	NodeSet nodes;
	List *points;
	ListCell *cell;

	operator_begin(fcinfo, COMMAND);
	if (IsTransactionBlock())
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("%s cannot run inside a transaction block", COMMAND),
				errdetail("No node commits anything until its transaction ends."));
	name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	require_all_nodes("A restore point");
	nodes = cluster_get()->roster;
	check_wal_level(nodes);

	hold_commits(nodes);
	points = command_run(nodes, EFFECT_READS, "SELECT pg_create_restore_point($1)", 1, &name);
	gates_open(nodes);

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, points)
	{
		const CommandRow *point = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(cluster_get()->members[point->node].name),
						  DirectFunctionCall1(pg_lsn_in, CStringGetDatum(point->values[0]))};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
