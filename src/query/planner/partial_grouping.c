/*
 * partial_grouping.c
 *	  A grouping step as two: one on each node, and one that combines their results.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "network/codec/codec.h"
#include "query/planner/internal.h"

/*
 * A serialized state may name the types of its values by OID.  That of
 * array_agg() is read back as if its text were in the client's encoding.
 */
static bool
state_can_travel(const Aggref *aggregate)
{
	ListCell *cell;

	if (aggregate->aggtranstype != INTERNALOID)
		return true;
	if (aggregate->aggfnoid == F_ARRAY_AGG_ANYNONARRAY &&
		!get_typbyval(linitial_oid(aggregate->aggargtypes)))
		return false;
	foreach (cell, aggregate->aggargtypes)
	{
		if (lfirst_oid(cell) >= FirstUnpinnedObjectId || !type_is_portable(lfirst_oid(cell)))
			return false;
	}
	return true;
}

/*
 * Rule 7.  A combine function alone is no promise that the parts add up to the whole: an initial
 * state, for one, is counted once for each part.  PostgreSQL takes PARALLEL SAFE for that promise,
 * and looks only at the aggregate's own marking, not at those of its support functions.
 */
static bool
can_split(const PlannerInfo *root, const Aggref *aggregate)
{
	return !root->hasNonPartialAggs && !root->hasNonSerialAggs &&
		   func_parallel(aggregate->aggfnoid) == PROPARALLEL_SAFE && state_can_travel(aggregate);
}

/* The grouping columns, other columns that depend on them, and the aggregates' states. */
static PathTarget *
partial_target(PlannerInfo *root, Path *step, List *clauses, List *having, PathTarget *input)
{
	PathTarget *target = create_empty_pathtarget();
	List *rest = list_copy(having);
	ListCell *cell;

	foreach (cell, input->exprs)
	{
		Index reference = get_pathtarget_sortgroupref(input, foreach_current_index(cell));

		if (reference != 0 && get_sortgroupref_clause_noerr(reference, clauses) != NULL)
			add_column_to_pathtarget(target, lfirst(cell), reference);
	}
	foreach (cell, step->pathtarget->exprs)
	{
		if (!list_member(target->exprs, lfirst(cell)))
			rest = lappend(rest, lfirst(cell));
	}

	foreach (cell, pull_var_clause((Node *) rest, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
													  PVC_INCLUDE_PLACEHOLDERS))
	{
		Expr *part = lfirst(cell);

		if (IsA(part, GroupingFunc))
			return NULL;
		if (IsA(part, Aggref))
		{
			if (!can_split(root, (Aggref *) part))
				return NULL;
			part = copyObject(part);
			mark_partial_aggref((Aggref *) part, AGGSPLIT_INITIAL_SERIAL);
		}
		add_new_column_to_pathtarget(target, part);
	}
	return set_pathtarget_cost_width(root, target);
}

/* DISTINCT passes its input's columns through, aggregates included. */
static bool
only_removes_duplicates(const Path *step)
{
	return step->pathtarget == ((AggPath *) step)->subpath->pathtarget;
}

static Path *
aggregate_path(PlannerInfo *root, AggPath *step, Path *input, PathTarget *target, AggSplit split,
			   List *having, double groups)
{
	AggClauseCosts costs = {0};

	if (split != AGGSPLIT_SIMPLE)
		get_agg_clause_costs(root, split, &costs);
	return (Path *) create_agg_path(root, step->path.parent, input, target, step->aggstrategy,
									split, step->groupClause, having, &costs, groups);
}

Path *
partial_step_create(PlannerInfo *root, Path *step, Path *input, const Distribution *dist)
{
	int nodes = distribution_node_count(dist);
	AggPath *aggregate = (AggPath *) step;
	GroupPath *group = (GroupPath *) step;
	PathTarget *target;
	double groups = Min(step->rows * nodes, input->rows);

	if (IsA(step, UpperUniquePath))
		return (Path *) create_upper_unique_path(root, step->parent, input,
												 ((UpperUniquePath *) step)->numkeys, groups);
	if (IsA(step, AggPath) && only_removes_duplicates(step))
		return aggregate_path(root, aggregate, input, step->pathtarget, AGGSPLIT_SIMPLE, NIL,
							  groups);

	if (IsA(step, AggPath) && aggregate->aggsplit == AGGSPLIT_SIMPLE)
		target =
			partial_target(root, step, aggregate->groupClause, aggregate->qual, input->pathtarget);
	else if (IsA(step, GroupPath))
		target = partial_target(root, step, group->groupClause, group->qual, input->pathtarget);
	else
		return NULL;

	/* This runs above the partition loop, where no subquery can follow a row's partition. */
	if (target == NULL || !is_shippable((Node *) target->exprs, &distribution_everywhere))
		return NULL;
	if (IsA(step, AggPath))
		return aggregate_path(root, aggregate, input, target, AGGSPLIT_INITIAL_SERIAL, NIL,
							  Min(aggregate->numGroups * nodes, input->rows));

	step = (Path *) create_group_path(root, step->parent, input, group->groupClause, NIL, groups);
	step->pathtarget = target;
	return step;
}

Path *
final_step_create(PlannerInfo *root, Path *step, Path *input)
{
	AggPath *aggregate = (AggPath *) step;
	GroupPath *group = (GroupPath *) step;
	Path *final;

	if (IsA(step, UpperUniquePath))
		final = (Path *) create_upper_unique_path(root, step->parent, input,
												  ((UpperUniquePath *) step)->numkeys, step->rows);
	else if (IsA(step, GroupPath))
		final = (Path *) create_group_path(root, step->parent, input, group->groupClause,
										   group->qual, step->rows);
	else
		final = aggregate_path(root, aggregate, input, step->pathtarget,
							   only_removes_duplicates(step) ? AGGSPLIT_SIMPLE
															 : AGGSPLIT_FINAL_DESERIAL,
							   aggregate->qual, aggregate->numGroups);
	final->pathtarget = step->pathtarget;
	final->pathkeys = step->pathkeys;
	return final;
}
