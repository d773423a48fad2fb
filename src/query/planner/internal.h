/*
 * internal.h
 *	  What the files of planner/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_PLANNER_INTERNAL_H
#define COLOCATE_PLANNER_INTERNAL_H

#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "optimizer/planner.h"

#include "base/catalog/catalog.h"
#include "query/planner/planner.h"

/* The way from a partitioned table down to one subtable. */
typedef struct Route
{
	List *tables; /* OIDs, without the first; NIL if there is no such way */
	List *tests;  /* the conditions that lead there */
} Route;

/* --- allow_list.c: What means the same on every node.  These judge one node of an expression. */

/* Whether it is a part that has no value of its own, such as a List. */
extern bool is_structure(const Node *node);

/* Whether a fragment may hold a node of this kind, with these operators. */
extern bool kind_is_allowed(Node *node);

/* Judges its type and collation.  "only_passed" says that it is a constant or an argument. */
extern bool value_is_allowed(Node *node, bool only_passed);

extern bool calls_unshippable_function(Node *node);

/* This leaves aside the functions that it reaches in turn. */
extern bool function_is_shippable(Oid function);

/* Whether it draws from the series that setseed() starts. */
extern bool is_random_function(Oid function);

/* Whether the session expects random() to repeat.  Once that is so, it stays so. */
extern bool session_is_seeded(void);
extern void random_seed_init(void);

/* --- call_redirect.c: Points calls of PostgreSQL's functions that know only this node at ours. */

extern Query *call_redirect_query(Query *query);
extern bool call_redirect_prevents_inlining(Oid function);

/* --- distribution.c
 * How a relation's rows are spread over partitions, and what follows from that.
 *
 * Comments in the planner cite the numbered rules of docs/planner.md, and use its example tables: d
 * and e are colocated by k, and r is on every node.
 */

/* Expressions whose values tell a row's partition. */
typedef struct DistributionKey
{
	const Key *key;
	List *values;  /* per column: its expression, or NULL if the relation does not show it */
	List *fixed;   /* per column: what every row's value equals, or NULL */
	bool nullable; /* rows with a NULL in it may be in any partition */

	/*
	 * The query's equivalence classes need not hold for these values: the rows were shuffled by
	 * them, perhaps after an outer join had nulled them, or an aggregate yielded them for no input.
	 */
	bool ignore_equivalences;
} DistributionKey;

typedef struct Distribution
{
	const Zone *zone; /* NULL if every node has all rows */
	List *keys;
	List *key_restrictions; /* they prune partitions; see restriction_make() */

	/* A wholly fixed key confines the rows to one partition, and gives the only restriction. */
	DistributionKey *confining_key;
	bool lateral; /* confined by another relation's row, and usable only in a join with it */
	bool yields_on_empty; /* it would yield rows in other partitions too, so must not run there */
	bool shuffled;		  /* some of the rows come from a shuffle */
	Relids partitioned;	  /* the relations that are read a partition at a time */
	double partitioned_rows;
} Distribution;

extern const Distribution distribution_everywhere;

/* Whether one run of a plan on one node sees all rows. */
extern bool distribution_is_single(const Distribution *dist);
extern int distribution_node_count(const Distribution *dist);

/* NULL unless the join can be done a partition at a time. */
extern const Distribution *distribution_of_join(PlannerInfo *root, const Distribution *outer,
												const Distribution *inner, JoinType type,
												List *clauses, Relids join_relids);

/* After an aggregate without GROUP BY, or grouping sets, which yield a row for no input too. */
extern const Distribution *distribution_of_plain_agg(const Distribution *input);

/* A subquery's distribution, in the terms of the query that scans it. */
extern const Distribution *distribution_of_subquery(RelOptInfo *rel, const Distribution *inside);

/* NULL unless all branches of a UNION ALL, or all subtables, are read by partitions of one zone. */
extern const Distribution *distribution_of_append(RelOptInfo *rel, List *append_infos,
												  List *branches);

/* Whether rows that agree in these SortGroupClauses are in one partition. */
extern bool distribution_keeps_groups(PlannerInfo *root, const Distribution *dist, List *clauses,
									  PathTarget *input);

/*
 * Whether rows with these values of a table's key belong in the current row's
 * partition.  A NULL matters to an insert, and not to a search for equals.
 */
extern bool distribution_holds_key(const Distribution *dist, const Zone *zone, const Key *key,
								   List *values, bool null_matters);

/* Whether equal values of two keys of one zone mean one partition. */
extern bool keys_are_compatible(const Key *a, const Key *b);

extern bool operator_suits_key(const KeyColumn *column, Oid opno, Oid collation);

/* Both expressions come from one relation, in which their equivalence has been enforced. */
extern bool same_value(PlannerInfo *root, const KeyColumn *column, Expr *a, Expr *b);

/* For EXPLAIN. */
extern char *distribution_describe(PlannerInfo *root, const Distribution *dist);

/* --- finish_plan.c: The last step of planning, after PostgreSQL has resolved all references. */

/* From this cost on, one more round trip does not count. */
#define LONG_RUNNING_COST 5000

/* Runs the planner, and then takes that step. */
extern PlannedStmt *plan_statement(Query *query, const char *text, int cursor_options,
								   ParamListInfo params, Route route, planner_hook_type planner);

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

/* The same with the same arguments, but that the node sets some parameters for each probe. */
extern PlannedStmt *fragment_plan_for_probes(const PlannedStmt *whole, Plan *top, bool confined,
											 List *arguments, List *params);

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

/* value_is_allowed(), and the nodes can compare values of its type. */
extern bool value_is_shippable(Node *node, bool only_passed);

/* The whole test for one node of an expression, leaving aside its operands. */
extern bool node_is_shippable(Node *node);

/* For what a node reads from its own catalog, in which no part can be replaced by an argument. */
extern bool is_shippable_as_written(Node *node);

extern void hidden_calls_init(void);

/* --- hidden_objects.c: Leaves and directories are left out of PostgreSQL's catalogs. */

extern void hidden_objects_init(void);

/* Called for each table of a query, before the planner has placed any condition. */
extern void hidden_objects_filter(PlannerInfo *root, Oid relid, const RelOptInfo *rel);

/* --- join_paths.c: Joins that run on the nodes. */

/* Called for each way to make a join of two relations, after PostgreSQL has added its paths. */
extern void join_set_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
						   JoinType type, JoinPathExtraData *extra);

/* --- lock_plans.c: Where a finished plan may lock rows a batch at a time. */

extern void plan_locks(PlannedStmt *statement);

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

/* What other libraries' hooks allow of shared plans. */
typedef enum Sharing
{
	SHARING_NONE,		  /* one has a say in the paths of tables */
	SHARING_WHOLE_COPIES, /* one is given the plan, and may change it */
	SHARING_FREE
} Sharing;

/* For hooks.c. */
extern PlannedStmt *planner_plan(Query *query, const char *text, int cursor_options,
								 ParamListInfo params, planner_hook_type next, Sharing sharing);
extern void planner_relation_info(PlannerInfo *root, Oid relid, RelOptInfo *rel);
extern void planner_rel_paths(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry);
extern void planner_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
							   RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);
extern bool planner_wants_all_joins(const PlannerInfo *root);
extern void planner_final_paths(PlannerInfo *root, RelOptInfo *output);

/* --- planning.c: What is known of the statement being planned. */

/* What one part of a statement can do to the others.  traits.c finds out. */
typedef struct StatementTraits
{
	List *types;			/* those of its values that PostgreSQL does not come with */
	List *unsortable_types; /* it sorts or groups these by operators that cannot be shipped */
	bool hides_queries;		/* it reaches a STABLE function that may run some, without naming it */
	bool runs_volatile_user_code; /* or set_config() */
	bool waits_for_locks;		  /* advisory ones */
	bool calls_random;
	bool may_seed;				   /* it may call setseed() where the planner does not see that */
	bool may_change_settings;	   /* between two of its rows */
	List *unsearched_targets;	   /* whose subtables may have triggers that do so */
	bool changes_builtin_settings; /* even PostgreSQL's own, such as TimeZone */
} StatementTraits;

typedef struct Planning
{
	int cursor_options;
	Route route;		   /* of a shared plan, or of an INSERT that relies on it */
	PlannerGlobal *global; /* NULL while the statement has shown no distributed table */

	/* These are valid from then on. */
	PlannerInfo *root; /* the outermost */
	StatementTraits traits;
	List *verdicts;		 /* see hidden_calls.c */
	List *hidden_bounds; /* see subtable_paths.c */
} Planning;

/* Only the planner's hook sets it anew. */
extern Planning planning;

extern bool planning_cursor(void);
extern Const *make_int8_const(int64 value);
extern Expr *make_call(Oid function, List *arguments);

/* A target list that refers to each column of another by its position. */
extern List *positional_target(List *target, int varno);

/*
 * Whether a statement may update a parent in a chain.  It must then begin no subtransaction that it
 * can do without: that completes its writes, and checks the chain's keys when only some are
 * changed.
 */
extern bool may_exchange_chain_keys(const PlannedStmt *statement);

/* Puts a node that passes its input's rows on above a finished plan. */
extern void plan_insert_above(Plan **place, Plan *node, int varno);

/* Whether one of these expressions is a member of the class. */
extern bool class_is_among(EquivalenceClass *class, List *columns);

/* Whether a subquery, or one around it, refers to an outer query. */
extern bool is_correlated(const PlannerInfo *root);

extern Plan *planned_subplan(const SubPlan *subplan);

/* The id of the InitPlan that sets a parameter, or 0. */
extern int init_plan_of(const Param *param);

/* Whether an expression may have another value at each rescan.  The context is unused. */
extern bool has_runtime_param(Node *node, void *context);

/* Whether a function is written in a language that is made for that. */
extern bool may_run_queries(Oid function);

/* --- query_shape.c: A simple statement without the values that differ from call to call. */

/* A column's value by an INSERT, or one that a condition compares the column with. */
typedef struct KnownValue
{
	AttrNumber attnum;
	Const *value;
	OpExpr *test; /* NULL for an INSERT */
} KnownValue;

typedef struct Shape
{
	Query *query; /* shares nodes with the statement */
	List *values; /* Consts, for its parameters from FIRST_SHAPE_PARAM on */
	List *known;  /* KnownValues of its first table */
	uint32 hash;
} Shape;

/* Above any that a statement may have of its own. */
#define FIRST_SHAPE_PARAM (1 << 30)
#define is_shape_param(node) (IsA(node, Param) && ((Param *) (node))->paramid >= FIRST_SHAPE_PARAM)

/* Returns false unless it has values, no subquery, and only distributed tables. */
extern bool shape_create(Shape *shape, const Query *query, ParamListInfo params);

/* A mutator that puts a Shape's values back. */
extern Node *shape_put_values(Node *node, void *shape);

/* --- remote_paths.c: The paths of our plan nodes, and the plans made from them. */

/* Work for the nodes. */
typedef struct Fragment
{
	Path *path;
	const Distribution *dist;
	bool looped;	   /* the path runs once per node, and no longer once per partition */
	bool unrepeatable; /* two runs on the same rows may give different results */

	/* For a fragment that is rescanned: the same rows from one transfer, and when to switch. */
	Path *fallback;
	int fallback_after;
	bool fallback_beats_probes; /* it is the cheaper one even without the round trips */
	Cost transfer_cost;			/* of the fallback's first run */
	Cost rescan_cost;			/* of each later one */
} Fragment;

typedef struct ExchangePath
{
	CustomPath base;
	Fragment fragment;
	bool merges;
	bool projects;	   /* the coordinator evaluates its target and these quals */
	List *local_quals; /* RestrictInfos */
	bool takes_write;  /* the ModifyTable above it is to join the fragment */

	/* For a shuffle; see ExchangeField. */
	bool shuffles;
	int target_zone;
	List *hashed_columns;
} ExchangePath;

/* See ProbeField. */
typedef struct PlannedProbes
{
	List *params;
	List *columns;
	List *irrelevant_params;
	int read_ahead;
} PlannedProbes;

/* An Exchange's plan remembers its path until the fragment has been extracted. */
typedef struct PlannedExchange
{
	CustomScan scan;
	ExchangePath *path;
	Sort *order;
	char *placed_by;
	int policy_quals; /* how many of its conditions go up to the end of the first policy */
	PlannedProbes *probes;
	List *read_ahead; /* ReadAheadFields */
} PlannedExchange;

/* The rows arrive sorted by the pathkeys, which each partition's or node's already are. */
extern ExchangePath *exchange_path_create(PlannerInfo *root, RelOptInfo *rel,
										  const Fragment *fragment, List *pathkeys);

extern Cost row_transfer_cost(const Path *path);

/* Of waiting for the network, as it has been measured. */
extern Cost round_trip_cost(void);

/* NULL unless the path is an Exchange that does nothing but pass on its fragment's rows. */
extern ExchangePath *plain_exchange(Path *path);

/* The same rows from one run per node, sorted by the pathkeys. */
extern Fragment fragment_loop(PlannerInfo *root, const Fragment *fragment, List *pathkeys);

/* Scans the leaves that a distribution allows, of a table that is on every node. */
extern Path *all_leaves_path_create(RelOptInfo *rel, Path *scan, const Distribution *dist);

/* Whether a node can run a path for all its partitions side by side, and merge their rows. */
extern bool can_merge_partitions(PlannerInfo *root, Path *path);

extern Path *lookup_path_create(Path *input, Path *replaced, List *quals);

/* With DISPATCH_PROJECTS, the input is a projection, whose place the path takes. */
extern Path *dispatch_path_create(PlannerInfo *root, Path *input, List *fields);

/*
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

/* Decides that anew, for a fragment that has become cheaper while its fallback has not. */
extern void fragment_weigh_fallback(PlannerInfo *root, Fragment *fragment);

/* Replaces the relation's paths by Exchanges over its remote rels' unparameterized ones. */
extern void gather_remote_rels(PlannerInfo *root, RelOptInfo *rel, RemoteRels *remotes);

/* --- rescans.c: Sparing an Exchange that runs for each outer row its round trip for each. */

/* For a statement without a subquery that has effects, before its fragments are extracted. */
extern void plan_rescans(PlannedStmt *statement);

/* --- row_order.c: Whether the order in which rows arrive can show in a statement's result. */

/* Whether the expression has an aggregate or window function that takes rows as they come. */
extern bool shows_row_order(PlannerInfo *root, Node *expression);

/* Whether the order of a relation in the query's FROM clause lasts until it can be seen. */
extern bool input_order_is_visible(PlannerInfo *root);

/* --- shared_plans.c: One plan for all statements that differ only in their values. */

/* NULL if the statement must be planned by itself. */
extern PlannedStmt *shared_plan(const Query *query, const char *text, int cursor_options,
								ParamListInfo params, planner_hook_type planner, Sharing sharing);

/* --- shippable.c: Which expressions give the same result on another node. */

/*
 * Whether an expression, or a list of expressions or RestrictInfos, can be
 * evaluated where the rows of a distribution are.
 */
extern bool is_shippable(Node *node, const Distribution *dist);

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

/* Whether the coordinator evaluates this part of a shippable expression and sends its value. */
extern bool is_argument(Node *node);

/* --- shuffle_paths.c
 * Sending a fragment's rows to other nodes, where a larger fragment goes on with them.
 */

extern void shuffle_paths_init(void);

/* Whether a shuffle of about so many rows is worth planning in this query. */
extern bool may_shuffle(PlannerInfo *root, double rows);

/* Whether a plan with a shuffle wins whatever it costs. */
extern bool must_shuffle(void);

/* The key by which values can be hashed on any node, or NULL.  Each value gives its own family. */
extern const Key *key_for_values(List *values);

/* The fragment's rows in the partitions that a key's values hash to. */
extern Fragment fragment_rehash(PlannerInfo *root, RelOptInfo *rel, const Fragment *source,
								const Zone *zone, const Key *key, List *values);

/* The fragment's rows on every one of so many nodes. */
extern Fragment fragment_broadcast(PlannerInfo *root, RelOptInfo *rel, const Fragment *source,
								   int nodes);

/* --- subquery_paths.c: Remote rels of the relations that are neither tables nor joins. */

extern void subquery_set_paths(PlannerInfo *root, RelOptInfo *rel);
extern void append_set_paths(PlannerInfo *root, RelOptInfo *rel);

/* For VALUES and functions, which any node can evaluate; NULL for anything else. */
extern RemoteRels *constant_remote_rels(PlannerInfo *root, RelOptInfo *rel);

/* --- subtable_paths.c: The paths of a table that is read with its subtables. */

extern void subtables_set_paths(PlannerInfo *root, RelOptInfo *rel);

/* Once the query's paths are complete. */
extern void subtables_finish_paths(PlannerInfo *root);

/* --- subtable_route.c: The one subtable that some values of a partitioned table lead to. */

/* From KnownValues.  It locks the tables on the way as the entry is. */
extern Route subtable_route(const RangeTblEntry *entry, List *known);

/* These apply planning.route: as the planner meets each table, and to the finished plan. */
extern void subtable_route_prune(PlannerInfo *root, RelOptInfo *rel);
extern void subtable_route_add_to_plan(PlannedStmt *statement);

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

/* --- traits.c: What one part of a statement can do to the others, and what its subqueries do. */

/* Says that the plan may contain our nodes.  The first call collects the traits. */
extern void note_remote_plan(PlannerInfo *root);

/* Whether a trigger or function may change a setting between two rows of the statement. */
extern bool settings_may_change(void);

/* Whether running a subquery writes, locks, or has any other effect that could be noticed. */
extern bool subplan_has_effects(int plan_id);

/* Whether the statement itself may change what one node of an expression gives for a row. */
extern bool may_change_within_statement(Node *node);
extern bool subplan_may_change_within_statement(int plan_id);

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

/* Whether a statement reads xmin or xmax and a distributed table, in a cluster of several nodes. */
extern bool may_use_remote_xids(Query *statement);

/* Mends them in place, or refuses the statement. */
extern void rewrite_xid_comparisons(Query *statement);

/* Raises an error unless the table's layout tells the node of each row that the entry reads. */
extern void check_subtables_placed_alike(const RangeTblEntry *table);

extern void xid_rewrite_init(void);

#endif
