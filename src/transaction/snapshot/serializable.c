/*
 * serializable.c
 *	  Keeps a SERIALIZABLE transaction on one node, whose predicate locks then see all of it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "transaction/snapshot/internal.h"

static int used_node = -1;

void
serializable_use_node(int node)
{
	const Member *members;

	if (!IsolationIsSerializable() || node == used_node)
		return;
	members = cluster_get()->members;
	if (used_node >= 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a SERIALIZABLE transaction cannot use more than one node"),
				errdetail("It uses rows on nodes \"%s\" and \"%s\".",
						  members[Min(node, used_node)].name, members[Max(node, used_node)].name),
				errhint("Keep to one colocation key, or use REPEATABLE READ with row locks."));
	used_node = node;
}

/* Predicate locks on this node's own tables know nothing of those on another node. */
static bool
uses_ordinary_table(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, plan->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->relid >= FirstNormalObjectId &&
			(rte->relkind == RELKIND_RELATION || rte->relkind == RELKIND_PARTITIONED_TABLE) &&
			dist_table(rte->relid) == NULL &&
			get_rel_persistence(rte->relid) != RELPERSISTENCE_TEMP &&
			get_rel_namespace(rte->relid) != catalog_namespace())
			return true;
	}
	return false;
}

void
serializable_use_plan(const PlannedStmt *plan)
{
	if (uses_ordinary_table(plan))
		serializable_use_node(cluster_get()->self);
}

int
serializable_node(void)
{
	return used_node;
}

void
serializable_reset(void)
{
	used_node = -1;
}
