/*
 * internal.h
 *	  What the files of planner/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_PLANNER_INTERNAL_H
#define COLOCATE_PLANNER_INTERNAL_H

#include "nodes/nodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "optimizer/planner.h"

#include "query/planner/planner.h"

/* --- finish_plan.c: The last step of planning, after PostgreSQL has resolved all references. */

extern void finish_plan(PlannedStmt *statement);

/* --- fragment_plan.c: The plan beneath an Exchange, as a statement that can run by itself. */

typedef struct FragmentPlan
{
	PlannedStmt *statement;
	List *arguments;	/* what the coordinator evaluates for its parameters */
	List *copied_zones; /* ids of the zones that it expects on every node */
	List *absorbed;		/* the Exchanges of the subqueries that became part of it */
	bool needs_primary;
} FragmentPlan;

extern FragmentPlan fragment_plan_create(const PlannedStmt *whole, Plan *top, bool confined);

/* --- hidden_calls.c: The functions that an expression reaches without naming them. */

/* The worst that can be said of them, in rising order. */
typedef enum HiddenCalls
{
	HIDDEN_SHIPPABLE,
	HIDDEN_UNSHIPPABLE,
	HIDDEN_VOLATILE
} HiddenCalls;

/* Each of these makes the plan depend on the objects that it has looked at. */

/* Of one node of an expression, leaving aside its operands. */
extern HiddenCalls hidden_calls_of_node(Node *node);

/* Of sorting, hashing or comparing a type's values by its default operator classes. */
extern HiddenCalls hidden_calls_of_comparing(Oid type);

/* Of sorting or hashing by an operator, which is included. */
extern HiddenCalls hidden_calls_of_operator(Oid opno);

/* Of a whole expression.  The context is unused. */
extern bool has_hidden_volatile_call(Node *node, void *context);

extern void hidden_calls_init(void);

/* --- join_paths.c: Joins that run on the nodes. */

/* Called for each way to make a join of two relations, after PostgreSQL has added its paths. */
extern void join_set_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
						   JoinType type, JoinPathExtraData *extra);

/* --- mixed_xids.c: Refuses to compare the xmin or xmax of rows that may be on different nodes. */

extern void refuse_mixed_xids(Query *statement);

/* --- partial_grouping.c
 * A grouping step as two: one on each node, and one that combines their results.
 */

/* NULL if the step is no grouping, or cannot be split. */
extern Path *partial_step_create(PlannerInfo *root, Path *step, Path *input,
								 const Distribution *dist);

extern Path *final_step_create(PlannerInfo *root, Path *step, Path *input);

/* --- planner_hooks.c: What we do at each of the hooks of PostgreSQL's planner. */

/* For hooks.c. */
extern PlannedStmt *planner_plan(Query *query, const char *text, int cursor_options,
								 ParamListInfo params, planner_hook_type next);
extern void planner_relation_info(PlannerInfo *root, Oid relid, RelOptInfo *rel);
extern void planner_rel_paths(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry);
extern void planner_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
							   RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);
extern bool planner_wants_all_joins(const PlannerInfo *root);
extern void planner_final_paths(PlannerInfo *root, RelOptInfo *output);

/* --- What one part of a statement can do to the others, and what its subqueries do. */

typedef struct StatementTraits
{
	List *types;			/* those of its values that PostgreSQL does not come with */
	List *unsortable_types; /* it sorts or groups these by operators that cannot be shipped */
	bool hides_queries;		/* it reaches a STABLE function that may run some, without naming it */
	bool runs_volatile_user_code; /* or set_config() */
	bool calls_random;
	bool may_seed;				   /* it may call setseed() where the planner does not see that */
	bool may_change_settings;	   /* between two of its rows */
	bool changes_builtin_settings; /* even PostgreSQL's own, such as TimeZone */
} StatementTraits;

/* Whether a function is written in a language that is made for that. */
extern bool may_run_queries(Oid function);

/* Whether running a subquery writes, locks, or has any other effect that could be noticed. */
extern bool subplan_has_effects(int plan_id);

/* Whether the statement itself may change what one node of an expression gives for a row. */
extern bool may_change_within_statement(Node *node);
extern bool subplan_may_change_within_statement(int plan_id);

/* --- planning.c: What is known of the statement being planned. */

typedef struct Planning
{
	int cursor_options;
	PlannerGlobal *global; /* NULL while the statement has shown no distributed table */

	/* These are valid from then on. */
	PlannerInfo *root; /* the outermost */
	StatementTraits traits;
	List *verdicts; /* see hidden_calls.c */
} Planning;

/* Only the planner's hook sets it anew. */
extern Planning planning;

/* Says that the plan may contain our nodes.  The first call collects the traits. */
extern void note_remote_plan(PlannerInfo *root);

extern bool planning_cursor(void);
extern Const *make_int8_const(int64 value);
extern Expr *make_call(Oid function, List *arguments);

/* Whether a subquery, or one around it, refers to an outer query. */
extern bool is_correlated(const PlannerInfo *root);

extern Plan *planned_subplan(const SubPlan *subplan);

/* The id of the InitPlan that sets a parameter, or 0. */
extern int init_plan_of(const Param *param);

/* Whether an expression may have another value at each rescan.  The context is unused. */
extern bool has_runtime_param(Node *node, void *context);

/* --- Whether the session expects random() to repeat. */

/* Once that is so, it stays so. */
extern bool session_is_seeded(void);

extern void random_seed_init(void);

/* ---
 * A relation as the nodes see it.
 *
 * A relation's own paths yield its rows on the coordinator.  Its remote rels are copies of the
 * RelOptInfo whose paths run on the nodes, so that PostgreSQL can plan a join of two remote rels as
 * it does any other.
 */

typedef struct RemoteRel
{
	RelOptInfo *rel;
	const Distribution *dist;
} RemoteRel;

typedef struct RemoteRels
{
	const void *owner;		/* tells ours from what else may be in fdw_private */
	RemoteRel *partitioned; /* read a partition at a time */
	RemoteRel *everywhere;	/* read whole on any node */
	RemoteRel *shuffled;	/* failing those, the cheapest way with shuffles */
	bool is_constant;		/* VALUES or a function: no reason to go to the nodes */

	/* In a correlated subquery: see Fragment. */
	Path *fallback;
	Cost transfer_cost; /* of its first run */
	Cost rescan_cost;	/* of each later one */
} RemoteRels;

/* NULL if it has none. */
extern RemoteRels *remote_rels_of(RelOptInfo *rel);
extern RemoteRels *remote_rels_ensure(RelOptInfo *rel);

/* Without paths. */
extern RemoteRel *remote_rel_create(RelOptInfo *rel, const Distribution *dist);

/* Whether an expression can be part of a remote rel with this distribution. */
extern bool can_evaluate_remotely(void *expression, const Distribution *dist);

/* Gives a fragment a fallback, if that would ever pay. */
extern void fragment_set_fallback(PlannerInfo *root, Fragment *fragment, const RemoteRels *remotes);

/* Replaces the relation's paths by Exchanges over its remote rels' unparameterized ones. */
extern void gather_remote_rels(PlannerInfo *root, RelOptInfo *rel, RemoteRels *remotes);

/* --- row_order.c: Whether the order in which rows arrive can show in a statement's result. */

/* Whether the expression has an aggregate or window function that takes rows as they come. */
extern bool shows_row_order(PlannerInfo *root, Node *expression);

/* Whether the order of a relation in the query's FROM clause lasts until it can be seen. */
extern bool input_order_is_visible(PlannerInfo *root);

/* --- shippable.c: Which expressions give the same result on another node. */

/*
 * Whether an expression, or a list of expressions or RestrictInfos, can be
 * evaluated where the rows of a distribution are.
 */
extern bool is_shippable(Node *node, const Distribution *dist);

/* The same for what a node reads from its own catalog, in which nothing can be replaced. */
extern bool is_shippable_as_written(Node *node);

/*
 * Whether a table's condition that is not shippable may be shipped nonetheless, because
 * PostgreSQL too could evaluate its value once and before the first row, to search an index.
 */
extern bool is_shippable_to_index(PlannerInfo *root, const RelOptInfo *rel,
								  const RestrictInfo *condition);

/* Whether PostgreSQL could search an index of the table by it, or fetch rows by their TIDs. */
extern bool is_index_condition(const RelOptInfo *rel, const RestrictInfo *condition);

/* Whether it is safe to compute these expressions for more rows than will be read. */
extern bool may_compute_ahead(List *expressions);

/* This leaves aside the functions that it reaches in turn. */
extern bool function_is_shippable(Oid function);

/* Whether it draws from the series that setseed() starts. */
extern bool is_random_function(Oid function);

/* Whether the coordinator evaluates this part of a shippable expression and sends its value. */
extern bool is_argument(Node *node);

/* --- subquery_paths.c: Remote rels of the relations that are neither tables nor joins. */

extern void subquery_set_paths(PlannerInfo *root, RelOptInfo *rel);
extern void append_set_paths(PlannerInfo *root, RelOptInfo *rel);

/* For VALUES and functions, which any node can evaluate; NULL for anything else. */
extern RemoteRels *constant_remote_rels(PlannerInfo *root, RelOptInfo *rel);

/* --- table_distribution.c: The distribution of a table's rows that pass some conditions. */

/* The conditions are RestrictInfos.  Directories can be read only by the coordinator. */
extern const Distribution *distribution_of_table(PlannerInfo *root, RelOptInfo *rel,
												 const DistTable *table, List *conditions,
												 bool use_directories);

/* The one partition in which a row with this colocation key belongs. */
extern const Distribution *distribution_of_row(const DistTable *table, List *key_values);

/* --- table_paths.c: The paths of a distributed table. */

/* Called as the planner first meets the table. */
extern void table_prepare(PlannerInfo *root, RelOptInfo *rel);

/* Replaces the paths that PostgreSQL made, which would scan the shell. */
extern void table_set_paths(PlannerInfo *root, RelOptInfo *rel, const DistTable *table);

/* --- upper_paths.c: Moving the steps above a query's joins to the nodes. */

/* Rewrites the paths of a query's final relation. */
extern void upper_rewrite_paths(PlannerInfo *root, RelOptInfo *final);

/* --- write_paths.c: Where an INSERT, UPDATE, DELETE or MERGE runs. */

/*
 * The input for a ModifyTable: an Exchange that will take the write to the
 * nodes with it, or a Dispatch if the coordinator must run it.
 */
extern Path *write_input(PlannerInfo *root, ModifyTablePath *path, Path *input);

/* --- xid_rewrite.c
 * Expressions that take a distributed row's xmin or xmax for a transaction of this node.
 */

/* A table whose xmin or xmax goes into a value. */
typedef struct XidSource
{
	const RangeTblEntry *table;
	AttrNumber column;
	List *queries;	   /* the one that reads it, and then those around that */
	bool of_many_rows; /* by an aggregate, a window or a CTE that is read more than once */
} XidSource;

/* The queries are those around the expression, the innermost first. */
extern List *xid_sources(Node *expression, List *queries);

/* Mends them in place, or refuses the statement. */
extern void rewrite_xid_comparisons(Query *statement);

extern void xid_rewrite_init(void);

#endif
