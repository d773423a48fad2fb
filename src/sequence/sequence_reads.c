/*
 * sequence_reads.c
 *	  Refuses to show a shared sequence's mark on a node that may have missed a grant.
 *
 * pg_dump reads the mark, and a database restored from its dump would repeat values.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"

#include "catalog/catalog_tables.h"
#include "catalog/version_check.h"
#include "remote/handover.h"
#include "sequence/sequence.h"
#include "sequence/sequence_reads.h"
#include "transaction/standing.h"

static ExecutorStart_hook_type next_executor_start;
static object_access_hook_type next_object_access;

/* A link backend reads marks to bring its node up to date. */
static bool
may_be_behind(void)
{
	return !is_link_backend() && catalog_ready() && versions_match() && !standing_is_good();
}

static void
executor_start(QueryDesc *query, int flags)
{
	ListCell *cell;

	foreach (cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_SEQUENCE && may_be_behind() &&
			sequence_is_shared(rte->relid))
			standing_check();
	}
	(next_executor_start != NULL ? next_executor_start : standard_ExecutorStart)(query, flags);
}

/* Since PostgreSQL 18, pg_dump reads all sequences at once by this function. */
static void
object_access(ObjectAccessType access, Oid classid, Oid objid, int subid, void *arg)
{
	if (next_object_access != NULL)
		next_object_access(access, classid, objid, subid, arg);
#ifdef F_PG_GET_SEQUENCE_DATA
	if (access == OAT_FUNCTION_EXECUTE && objid == F_PG_GET_SEQUENCE_DATA && may_be_behind() &&
		shared_sequences() != NIL)
		standing_check();
#endif
}

void
sequence_reads_init(void)
{
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = executor_start;
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
