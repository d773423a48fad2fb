/*
 * planner.h
 *	  Where rows are, and what may run there.
 */
#ifndef COLOCATE_PLANNER_H
#define COLOCATE_PLANNER_H

#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "nodes/primnodes.h"

#include "base/catalog/catalog.h"

/* --- call_redirect.c: Points calls of PostgreSQL's functions that know only this node at ours. */

typedef struct StockFunction
{
	Oid function;
	const char *name;
} StockFunction;

typedef struct Redirection
{
	const StockFunction *functions;
	int nfunctions;

	/* Whether one node of an expression is to be replaced.  Every node is offered. */
	bool (*applies)(const Node *node);

	/* The node is a copy, whose arguments have been dealt with. */
	Node *(*replace)(Node *node);
} Redirection;

/* Called at load time. */
extern void redirection_register(const Redirection *redirection);

/* A tree walker and a tree mutator, for expressions that do not pass the planner's hook. */
extern bool has_redirected_call(Node *node, void *context);
extern Node *redirect_calls(Node *node, void *context);

/* For hooks.c. */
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
	List *key_restrictions; /* they prune partitions; see executor/executor.h */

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

/* NULL unless all branches of a UNION ALL are read by the partitions of one zone. */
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

extern Expr *strip_relabeling(Expr *expression);

/* For EXPLAIN. */
extern char *distribution_describe(PlannerInfo *root, const Distribution *dist);

/* --- hidden_objects.c
 * Leaves and directories are left out of what queries find in PostgreSQL's catalogs.
 */

/* colocate.show_leaves */
extern bool show_leaves;

extern void hidden_objects_init(void);

/* Called for each table of a query, before the planner has placed any condition. */
extern void hidden_objects_filter(PlannerInfo *root, Oid relid, const RelOptInfo *rel);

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
} Fragment;

typedef struct ExchangePath
{
	CustomPath base;
	Fragment fragment;
	bool merges;
	bool projects;	   /* the coordinator evaluates its target and these quals */
	List *local_quals; /* RestrictInfos */
	bool takes_write;  /* the ModifyTable above it is to join the fragment */

	/* See planner/planner.h. */
	bool shuffles;
	int target_zone;
	List *hashed_columns;
} ExchangePath;

/* An Exchange's plan remembers its path until the fragment has been extracted. */
typedef struct PlannedExchange
{
	CustomScan scan;
	ExchangePath *path;
	Sort *order;
	char *placed_by;
} PlannedExchange;

/* The rows arrive sorted by the pathkeys, which each partition's or node's already are. */
extern ExchangePath *exchange_path_create(PlannerInfo *root, RelOptInfo *rel,
										  const Fragment *fragment, List *pathkeys);

extern Cost row_transfer_cost(const Path *path);

/* NULL unless the path is an Exchange that does nothing but pass on its fragment's rows. */
extern ExchangePath *plain_exchange(Path *path);
extern const Fragment *subplan_fragment(Plan *subplan);

/* The same rows from one run per node, sorted by the pathkeys. */
extern Fragment fragment_loop(PlannerInfo *root, const Fragment *fragment, List *pathkeys);

/* Scans the leaves that a distribution allows, of a table that is on every node. */
extern Path *all_leaves_path_create(RelOptInfo *rel, Path *scan, const Distribution *dist);

extern Path *lookup_path_create(Path *input, Path *replaced, List *quals);
extern Path *dispatch_path_create(PlannerInfo *root, Path *input, List *fields);

/* --- shuffle_paths.c
 * Sending a fragment's rows to other nodes, where a larger fragment goes on with them.
 */

/* Fewer rows than this are gathered before a shuffle would have begun. */
#define MIN_SHUFFLED_ROWS 5000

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

#endif
