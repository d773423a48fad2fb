/*
 * sequence_reads.c
 *	  Refuses to show a shared sequence's mark on a node that may have missed a grant.
 *
 * pg_dump reads the mark, and a database restored from its dump would repeat values.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/fmgroids.h"

#include "base/catalog/catalog.h"
#include "ddl/sequence/internal.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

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
