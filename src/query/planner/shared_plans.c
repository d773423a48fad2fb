/*
 * shared_plans.c
 *	  One plan for all statements that differ only in their values.
 *
 * Most applications do not prepare.  Planning a short statement, and sending its plan to a node,
 * take longer than running it.  So once a shape has come a few times, it is planned with
 * parameters, as a prepared statement would be.  That plan is kept if no values could call for a
 * much better one.  Each statement gets a copy with its own values, and the nodes have its
 * fragments already.  Its rights are checked as that copy starts.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "network/settings/settings.h"
#include "query/executor/executor.h"
#include "query/executor/plan_nodes.h"
#include "query/planner/internal.h"

#define MAX_SHARED_PLANS 256
#define SIGHTING_SLOTS 4096
#define SIGHTINGS_BEFORE_SHARING 5

/* A table may grow without an ANALYZE, so a plan is made again after ever more uses. */
#define FIRST_LIFE 64
#define LONGEST_LIFE 4096

/* A scan of a whole table that costs less is good enough for any values. */
#define SMALL_SCAN_COST 25

/* The statements that have a copy refer to the parts that no value changes. */
typedef struct Original
{
	MemoryContext memory;
	PlannedStmt *plan;
	int references;
} Original;

typedef struct SharedPlan
{
	uint32 hash;
	dlist_node by_use;

	/* PostgreSQL invalidates this as it would the plan.  Its memory context has the rest. */
	CachedExpression *validity;
	Query *shape;
	Original *original; /* NULL if each statement needs its own */
	List *subtables;
	int cursor_options;
	Oid user;
	uint64 settings;
	int life;
	int uses;
} SharedPlan;

typedef struct Sighting
{
	uint32 hash;
	int count;
} Sighting;

static HTAB *plans;
static dlist_head plans_by_use = DLIST_STATIC_INIT(plans_by_use); /* the latest first */
static Sighting sightings[SIGHTING_SLOTS];

/* Whether a plan suits any values */

typedef struct Scans
{
	int count;
	bool any_of_many_rows;
} Scans;

static bool
has_param(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXTERN;
	return expression_tree_walker(node, has_param, context);
}

/*
 * It finds one row at most, or else the index takes all values, and by equality.  No other index
 * can then be much better for some of them.
 */
static bool
search_suits(Scans *scans, Oid index, List *conditions, List *filter)
{
	Form_pg_index form =
		(Form_pg_index) GETSTRUCT(SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index)));
	Bitmapset *equated = NULL;
	bool only_equalities = true;
	ListCell *cell;

	foreach (cell, conditions)
	{
		OpExpr *test = lfirst(cell);

		if (IsA(test, OpExpr) && get_oprrest(test->opno) == F_EQSEL)
			equated = bms_add_member(
				equated, castNode(Var, strip_relabeling(linitial(test->args)))->varattno);
		else
			only_equalities &= !has_param((Node *) test, NULL);
	}
	if (form->indisunique && bms_num_members(equated) == form->indnkeyatts)
		return true;
	scans->any_of_many_rows = true;
	return only_equalities && !has_param((Node *) filter, NULL);
}

/* Zero for the kinds that no shared plan has. */
static Size
node_size(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Agg:
			return sizeof(Agg);
		case T_BitmapHeapScan:
			return sizeof(BitmapHeapScan);
		case T_BitmapIndexScan:
			return sizeof(BitmapIndexScan);
		case T_CustomScan:
			return sizeof(CustomScan);
		case T_IndexOnlyScan:
			return sizeof(IndexOnlyScan);
		case T_IndexScan:
			return sizeof(IndexScan);
		case T_Limit:
			return sizeof(Limit);
		case T_LockRows:
			return sizeof(LockRows);
		case T_ModifyTable:
			return sizeof(ModifyTable);
		case T_NestLoop:
			return sizeof(NestLoop);
		case T_Result:
			return sizeof(Result);
		case T_SeqScan:
			return sizeof(SeqScan);
		case T_Sort:
			return sizeof(Sort);
		default:
			return 0;
	}
}

static bool
node_suits(Scans *scans, Plan *plan, bool limited)
{
	BitmapIndexScan *bitmap = (BitmapIndexScan *) plan->lefttree;
	ListCell *cell;

	scans->count += plan_scanned_relation(plan) != 0;
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return plan->total_cost < SMALL_SCAN_COST;
		case T_IndexScan:
			return search_suits(scans, ((IndexScan *) plan)->indexid,
								((IndexScan *) plan)->indexqual, plan->qual);
		case T_IndexOnlyScan:
			return search_suits(scans, ((IndexOnlyScan *) plan)->indexid,
								((IndexOnlyScan *) plan)->indexqual, plan->qual);
		case T_BitmapHeapScan:
			return IsA(bitmap, BitmapIndexScan) && !limited &&
				   search_suits(scans, bitmap->indexid, bitmap->indexqual, plan->qual);
		case T_Sort:
			/* For a frequent value, an index with that order would be better. */
			if (limited)
				return false;
			break;
		case T_CustomScan:
			if (plan->righttree != NULL || has_param((Node *) plan->qual, NULL) ||
				(plan_is(plan, &exchange_methods) &&
				 (plan_int(plan, EXCHANGE_FLAGS) & EXCHANGE_IS_SHUFFLE)))
				return false;
			break;
		default:
			if (node_size(plan) == 0)
				return false;
	}
	foreach (cell, plan_inputs(plan))
		if (!node_suits(scans, *(Plan **) lfirst(cell), limited || IsA(plan, Limit)))
			return false;
	return true;
}

/* The order of a join is safe only if each of its tables gives few rows. */
static bool
plan_suits(const PlannedStmt *plan, List *subtables)
{
	Scans scans = {0};

	return !plan->transientPlan && plan->subplans == NIL &&
		   node_suits(&scans, plan->planTree, false) &&
		   (scans.count == 1 || (scans.count > 1 && !scans.any_of_many_rows) ||
			plan->commandType == CMD_INSERT) &&
		   list_difference_oid(subtables, plan->relationOids) == NIL;
}

/* The cache */

static Original *
original_create(const PlannedStmt *plan)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "colocate shared plan", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Original *original = palloc(sizeof(Original));

	*original = (Original){memory, copyObject(unconstify(PlannedStmt *, plan)), 1};
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(memory, CacheMemoryContext);
	return original;
}

static void
original_release(void *original)
{
	if (--((Original *) original)->references == 0)
		MemoryContextDelete(((Original *) original)->memory);
}

static void
forget(SharedPlan *shared)
{
	if (shared->original != NULL)
		original_release(shared->original);
	FreeCachedExpression(shared->validity);
	dlist_delete(&shared->by_use);
	hash_search(plans, &shared->hash, HASH_REMOVE, NULL);
}

static SharedPlan *
add_entry(uint32 hash)
{
	CachedExpression *validity;
	SharedPlan *shared;

	if (hash_get_num_entries(plans) >= MAX_SHARED_PLANS)
		forget(dlist_tail_element(SharedPlan, by_use, &plans_by_use));
	validity = GetCachedExpression(makeBoolConst(true, false));
	shared = hash_search(plans, &hash, HASH_ENTER, NULL);
	*shared = (SharedPlan){hash, .validity = validity};
	dlist_push_head(&plans_by_use, &shared->by_use);
	return shared;
}

static bool
is_frequent(uint32 hash)
{
	Sighting *sighting = &sightings[murmurhash32(hash) % SIGHTING_SLOTS];

	if (sighting->hash != hash)
		*sighting = (Sighting){hash};
	if (++sighting->count <= SIGHTINGS_BEFORE_SHARING)
		return false;
	sighting->count = 0;
	return true;
}

/* The parser has locked the statement's own tables, but not the subtables that its plan adds. */
static void
lock_subtables(const PlannedStmt *plan, const Query *query)
{
	ListCell *cell;

	for_each_from (cell, plan->rtable, list_length(query->rtable))
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION)
			LockRelationOid(entry->relid, entry->rellockmode);
	}
}

static bool
is_current(const SharedPlan *shared, const Shape *shape, const Route *route, int cursor_options)
{
	if (!shared->validity->is_valid || shared->shape == NULL ||
		shared->cursor_options != cursor_options || shared->user != GetUserId() ||
		shared->settings != planner_settings_version() ||
		!equal(shared->subtables, route->tables) || !equal(shared->shape, shape->query))
		return false;
	if (shared->original != NULL)
		lock_subtables(shared->original->plan, shape->query);
	return shared->validity->is_valid;
}

/* An entry without a shape matches nothing, which it stays if the planner fails. */
static SharedPlan *
make_plan(uint32 hash, const Shape *shape, Route route, const char *text, int cursor_options,
		  planner_hook_type planner)
{
	SharedPlan *shared = add_entry(hash);
	uint64 invalidations = SharedInvalidMessageCounter;
	MemoryContext caller;
	PlannedStmt *plan;
	List *relations;
	List *functions;
	bool has_policies;
	bool suits;

	shared->cursor_options = cursor_options;
	shared->user = GetUserId();
	shared->settings = planner_settings_version();
	route.tests = (List *) shape_put_values((Node *) route.tests, unconstify(Shape *, shape));
	plan = plan_statement(copyObject(shape->query), text, cursor_options, NULL, route, planner);
	suits = plan_suits(plan, route.tables);

	/* A plan does not list a strict function that the planner has left out for a NULL. */
	extract_query_dependencies((Node *) list_make1(shape->query), &relations, &functions,
							   &has_policies);

	caller = MemoryContextSwitchTo(shared->validity->context);
	shared->validity->relationOids = list_copy(plan->relationOids);
	shared->validity->invalItems = copyObject(list_concat(functions, plan->invalItems));
	shared->original = suits ? original_create(plan) : NULL;
	shared->subtables = list_copy(route.tables);
	shared->shape = copyObject(shape->query);
	MemoryContextSwitchTo(caller);

	/* It may have changed before we knew what to watch. */
	shared->validity->is_valid &= invalidations == SharedInvalidMessageCounter;
	return shared;
}

/* A fragment has them as arguments, and so stays as it is. */
static Plan *
with_values(const Plan *original, Shape *shape)
{
	Plan *plan = memcpy(palloc(node_size(original)), original, node_size(original));

	plan_mutate_expressions(plan, shape_put_values, shape);
	if (plan_is(plan, &exchange_methods))
	{
		List *fields = list_copy(((CustomScan *) plan)->custom_private);
		ListCell *arguments = list_nth_cell(fields, EXCHANGE_ARGUMENTS);

		lfirst(arguments) = shape_put_values(lfirst(arguments), shape);
		((CustomScan *) plan)->custom_private = fields;
	}
	if (plan->lefttree != NULL)
		plan->lefttree = with_values(plan->lefttree, shape);
	if (plan->righttree != NULL)
		plan->righttree = with_values(plan->righttree, shape);
	return plan;
}

/* The copy lasts as long as the memory that it is made in, and so must its original. */
static PlannedStmt *
copy_for(Original *original, const Query *query, Shape *shape)
{
	PlannedStmt *plan = memcpy(palloc(sizeof(PlannedStmt)), original->plan, sizeof(PlannedStmt));
	MemoryContextCallback *release = palloc(sizeof(MemoryContextCallback));

	*release = (MemoryContextCallback){original_release, original};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, release);
	original->references++;
	plan->planTree = with_values(plan->planTree, shape);
	plan->queryId = query->queryId;
	plan->stmt_location = query->stmt_location;
	plan->stmt_len = query->stmt_len;
	return plan;
}

static SharedPlan *
find_plan(const Shape *shape, Route route, const char *text, int cursor_options,
		  planner_hook_type planner)
{
	uint32 hash = hash_combine(hash_combine(shape->hash, GetUserId() ^ cursor_options),
							   route.tables != NIL ? llast_oid(route.tables) : 0);
	SharedPlan *shared;
	int life = 0;

	if (plans == NULL)
		plans = hash_create("colocate shared plans", MAX_SHARED_PLANS,
							&(HASHCTL){.keysize = sizeof(uint32), .entrysize = sizeof(SharedPlan)},
							HASH_ELEM | HASH_BLOBS);
	shared = hash_search(plans, &hash, HASH_FIND, NULL);
	if (shared != NULL && is_current(shared, shape, &route, cursor_options))
	{
		dlist_move_head(&plans_by_use, &shared->by_use);
		if (++shared->uses < shared->life)
			return shared;
		life = Min(2 * shared->life, LONGEST_LIFE);
	}
	if (shared != NULL)
		forget(shared);
	if (life == 0 && !is_frequent(hash))
		return NULL;
	shared = make_plan(hash, shape, route, text, cursor_options, planner);
	shared->life = Max(life, FIRST_LIFE);
	return shared;
}

PlannedStmt *
shared_plan(const Query *query, const char *text, int cursor_options, ParamListInfo params,
			planner_hook_type planner, Sharing sharing)
{
	const RangeTblEntry *first;
	PlannedStmt *plan;
	const SharedPlan *shared;
	Route route = {0};
	Shape shape;

	if (sharing == SHARING_NONE || plan_cache_mode == PLAN_CACHE_MODE_FORCE_CUSTOM_PLAN ||
		!shape_create(&shape, query, params))
		return NULL;
	first = linitial(query->rtable);
	if (first->relkind == RELKIND_PARTITIONED_TABLE &&
		(query->onConflict != NULL || list_length(query->rtable) == 1))
	{
		route = subtable_route(first, shape.known);
		if (route.tables == NIL)
			return NULL;
	}
	shared = find_plan(&shape, route, text, cursor_options, planner);
	if (shared == NULL || shared->original == NULL)
		return NULL;
	elog(DEBUG1, "using a shared plan");
	plan = copy_for(shared->original, query, &shape);
	return sharing == SHARING_WHOLE_COPIES ? copyObject(plan) : plan;
}
