/*
 * distribution.h
 *	  How a relation's rows are spread over partitions, and what follows from that.
 *
 * Comments in the planner cite the numbered rules of docs/planner.md, and use its example tables: d
 * and e are colocated by k, and r is on every node.
 */
#ifndef COLOCATE_DISTRIBUTION_H
#define COLOCATE_DISTRIBUTION_H

#include "nodes/pathnodes.h"

#include "base/catalog/catalog_cache.h"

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
	List *key_restrictions; /* they prune partitions; see pruner.h */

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

#endif
