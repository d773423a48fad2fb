/*
 * subtable_route.c
 *	  The one subtable that some values of a partitioned table's columns lead to.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/relation.h"
#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "storage/sinval.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "query/planner/internal.h"

/* No statement's own condition has this location, and the planner's copies keep it. */
#define ROUTE_LOCATION (-2)

/* The planner prunes by a boolean column only through conditions of other forms. */
static bool
is_equality_of(const OpExpr *test, PartitionKey key, int column)
{
	Oid left;
	Oid right;

	op_input_types(test->opno, &left, &right);
	return left != BOOLOID && left == key->partopcintype[column] && right == left &&
		   (!OidIsValid(key->partcollation[column]) ||
			test->inputcollid == key->partcollation[column]) &&
		   get_op_opfamily_strategy(test->opno, key->partopfamily[column]) ==
			   (key->strategy == PARTITION_STRATEGY_HASH ? HTEqualStrategyNumber
														 : BTEqualStrategyNumber);
}

static const KnownValue *
known_value(List *known, Oid root, Relation table, int column)
{
	PartitionKey key = RelationGetPartitionKey(table);
	AttrNumber attnum = key->partattrs[column];
	ListCell *cell;

	if (attnum == InvalidAttrNumber)
		return NULL;
	if (RelationGetRelid(table) != root)
		attnum = get_attnum(root, get_attname(RelationGetRelid(table), attnum, false));
	foreach (cell, known)
	{
		const KnownValue *value = lfirst(cell);

		if (value->attnum == attnum && !value->value->constisnull &&
			(value->test == NULL || is_equality_of(value->test, key, column)))
			return value;
	}
	return NULL;
}

/* Its position, or -1. */
static int
search_bounds(PartitionKey key, PartitionBoundInfo bounds, Datum *values)
{
	bool nulls[PARTITION_MAX_KEYS] = {0};
	bool is_equal;
	int offset;
	int position;

	if (key->strategy == PARTITION_STRATEGY_HASH)
		return bounds->indexes[compute_partition_hash_value(key->partnatts, key->partsupfunc,
															key->partcollation, values, nulls) %
							   bounds->nindexes];
	if (key->strategy == PARTITION_STRATEGY_LIST)
	{
		offset = partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, values[0],
										&is_equal);
		position = offset >= 0 && is_equal ? bounds->indexes[offset] : -1;
	}
	else
	{
		offset = partition_range_datum_bsearch(key->partsupfunc, key->partcollation, bounds,
											   key->partnatts, values, &is_equal);
		position = bounds->indexes[offset + 1];
	}
	return position >= 0 ? position : bounds->default_index;
}

/* While a subtable is being detached, it depends on the snapshot whether that counts. */
static Oid
next_level(Route *route, List *known, Oid root, Relation table)
{
	PartitionKey key = RelationGetPartitionKey(table);
	Datum values[PARTITION_MAX_KEYS] = {0};
	PartitionDesc subtables;
	int position;

	for (int i = 0; i < key->partnatts; i++)
	{
		const KnownValue *value = known_value(known, root, table, i);

		if (value == NULL)
			return InvalidOid;
		values[i] = value->value->constvalue;
		if (value->test != NULL)
			route->tests = lappend(route->tests, value->test);
	}
	subtables = RelationGetPartitionDesc(table, false);
	if (subtables->nparts == 0 || subtables->detached_exist)
		return InvalidOid;
	position = search_bounds(key, subtables->boundinfo, values);
	return position >= 0 ? subtables->oids[position] : InvalidOid;
}

static Route
descend(const RangeTblEntry *entry, List *known)
{
	Relation table = relation_open(entry->relid, NoLock);
	Route route = {0};

	while (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		Oid next = next_level(&route, known, entry->relid, table);

		relation_close(table, NoLock);
		if (!OidIsValid(next) || (table = try_relation_open(next, entry->rellockmode)) == NULL)
			return (Route){0};
		route.tables = lappend_oid(route.tables, next);
	}
	relation_close(table, NoLock);
	return route;
}

/* A subtable may have been detached while we waited for its lock. */
Route
subtable_route(const RangeTblEntry *entry, List *known)
{
	uint64 invalidations;
	Route route;

	do
	{
		CHECK_FOR_INTERRUPTS();
		invalidations = SharedInvalidMessageCounter;
		route = descend(entry, known);
	} while (invalidations != SharedInvalidMessageCounter);
	return route;
}

/*
 * A shared plan must suit all values that lead to its subtable.  So the planner gets conditions
 * with the present ones for just as long as it prunes.  It has done that when it comes to the
 * subtable itself, and has yet to copy the conditions to it.
 */
void
subtable_route_prune(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->reloptkind == RELOPT_BASEREL)
		foreach (cell, planning.route.tests)
		{
			OpExpr *test = copyObject(lfirst(cell));

			test->location = ROUTE_LOCATION;
			rel->baserestrictinfo =
				lappend(rel->baserestrictinfo, make_simple_restrictinfo(root, (Expr *) test));
		}
	if (planning.route.tests == NIL ||
		planner_rt_fetch(rel->relid, root)->relkind == RELKIND_PARTITIONED_TABLE)
		return;
	while (rel->reloptkind != RELOPT_BASEREL)
	{
		rel = root->simple_rel_array[root->append_rel_array[rel->relid]->parent_relid];
		foreach (cell, rel->baserestrictinfo)
		{
			const OpExpr *test = (OpExpr *) lfirst_node(RestrictInfo, cell)->clause;

			if (IsA(test, OpExpr) && test->location == ROUTE_LOCATION)
				rel->baserestrictinfo = foreach_delete_current(rel->baserestrictinfo, cell);
		}
	}
}

/* Whoever uses the plan again then locks them first, and makes another if they have changed. */
void
subtable_route_add_to_plan(PlannedStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->commandType == CMD_INSERT ? planning.route.tables : NIL)
	{
		RangeTblEntry *entry = makeNode(RangeTblEntry);

		entry->rtekind = RTE_RELATION;
		entry->relid = lfirst_oid(cell);
		entry->relkind = get_rel_relkind(entry->relid);
		entry->rellockmode = RowExclusiveLock;
		entry->eref = makeAlias(get_rel_name(entry->relid), NIL);
		statement->rtable = lappend(statement->rtable, entry);
		statement->relationOids = lappend_oid(statement->relationOids, entry->relid);
	}
}
