/*
 * sequence_guard.c
 *	  Refuses the uses of a shared sequence that could repeat its values.
 *
 * A subscription fills in the columns that its publisher lacks.  For an identity column, PostgreSQL
 * then calls its own nextval_internal() and passes no hook, so the value may be one that another
 * node gives too.  That call leaves a lock on the sequence, by which it is found out before the row
 * can commit.
 *
 * A node that is not in good standing may have missed a grant.  If pg_dump read its mark, a
 * database restored from the dump would repeat values.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_subscription_rel.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/sequence/internal.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

/* Identities that a subscription fills in */

static List *
cached_shared_sequences(void)
{
	static List *relids;
	static uint64 version = PG_UINT64_MAX;
	uint64 current = catalog_version();

	if (version != current)
	{
		List *found = shared_sequences();
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		list_free(relids);
		relids = list_copy(found);
		version = current;
		MemoryContextSwitchTo(caller);
	}
	return relids;
}

static void
check_sequence(Oid sequence)
{
	LOCKTAG tag;
	Oid table;
	int32 column;
	XLogRecPtr position;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, sequence);
	if (lock_is_mine(&tag, RowExclusiveLock) &&
		sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &column) &&
		GetSubscriptionRelState(MySubscription->oid, table, &position) != SUBREL_STATE_UNKNOWN &&
		node_set_size(cluster_get()->roster) > 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a subscription cannot fill in identity column \"%s\" of distributed table "
					   "\"%s\"",
					   get_attname(table, (AttrNumber) column, false), get_rel_name(table)),
				errdetail("Another node could give the same value."),
				errhint("Publish the column, or replace its identity with DEFAULT nextval()."));
}

void
sequence_guard_check(void)
{
	ListCell *cell;

	if (!IsLogicalWorker() || MySubscription == NULL || !catalog_ready())
		return;
	foreach (cell, cached_shared_sequences())
		check_sequence(lfirst_oid(cell));
}

/* Reading a mark */

/* A link backend reads marks to bring its node up to date. */
static bool
may_be_behind(void)
{
	return !is_link_backend() && catalog_ready() && versions_match() && !standing_is_good();
}

void
sequence_reads_check_plan(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, plan->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_SEQUENCE && may_be_behind() &&
			sequence_is_shared(rte->relid))
			standing_check();
	}
}

/* Since PostgreSQL 18, pg_dump reads all sequences at once by this function. */
void
sequence_reads_check_function(Oid function)
{
#ifdef F_PG_GET_SEQUENCE_DATA
	if (function == F_PG_GET_SEQUENCE_DATA && may_be_behind() && shared_sequences() != NIL)
		standing_check();
#endif
}
