/*
 * internal.h
 *	  What the files of monitor/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_MONITOR_INTERNAL_H
#define COLOCATE_MONITOR_INTERNAL_H

#include "catalog/pg_authid.h"
#include "common/relpath.h"
#include "executor/execdesc.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/plannodes.h"
#include "utils/acl.h"

#include "base/catalog/catalog.h"
#include "cluster/monitor/monitor.h"
#include "network/link/link.h"

/* --- all_nodes.c: How a view gets its rows from every node, whatever state the cluster is in. */

/* The handler runs as any role, and must neither wait for users' locks nor raise an error. */
extern void answer_all_nodes(RequestKind kind, RequestHandler handler);

/* The replies, one after another.  Warns of a silent node that its "things" are left out. */
extern StringInfo ask_all_nodes(RequestKind kind, const char *things);

/* --- equalities.c: Which columns of its tables a finished plan requires to be equal. */

typedef struct Equalities Equalities;

typedef struct EquatedColumn
{
	Index relation; /* in the range table */
	AttrNumber attnum;
	int class_number; /* the same for columns that are equal */
	bool fixed;		  /* they equal a value that is known before any row is read */
} EquatedColumn;

extern Equalities *equalities_create(void);

/* Adds the conditions of one node, or those that tie a subquery to the node that has it. */
extern void equalities_add_node(Equalities *equalities, Plan *plan);
extern void equalities_add_subplan(Equalities *equalities, Plan *plan, const SubPlan *subplan);

extern List *equalities_columns(Equalities *equalities);

/* --- leaf_sizes.c
 * The rows and the disk space of a distributed table or its index, on each node.
 */

/* What pg_relation_size(), pg_table_size() and pg_indexes_size() measure, in bytes. */
typedef struct Sizes
{
	int64 fork;
	int64 table;
	int64 indexes;
} Sizes;

typedef struct ReplicaSizes
{
	bool exists;
	int64 rows; /* an estimate */
	bool measured;
	Sizes sizes;
} ReplicaSizes;

/* Rows are estimated without a lock, but PostgreSQL takes one to measure a relation. */
typedef enum Measuring
{
	MEASURE_NONE,
	MEASURE_UNLOCKED,
	MEASURE_ALL
} Measuring;

/* By node, and then by partition.  NULL for a node that was not reached. */
typedef struct Survey
{
	const Zone *zone;
	ReplicaSizes *nodes[MAX_NODES];
} Survey;

extern void leaf_sizes_init(void);

/* The distributed table that a relation is, or is an index of; otherwise NULL. */
extern const DistTable *dist_table_behind(Oid relid);

/* This node's replicas of a table or of one of its indexes, by partition. */
extern ReplicaSizes *replicas_measure(const DistTable *table, Oid relid, ForkNumber fork,
									  Measuring which);

/* Asks all nodes that can be reached.  NULL unless the relation has a dist_table_behind(). */
extern Survey *survey_take(Oid relid, ForkNumber fork);

/* NULL if that replica could not be measured. */
extern const Sizes *survey_replica(const Survey *survey, int partition, int node);

/* --- size_functions.c: Tells users how large distributed tables and their indexes are. */

/* Has plans call these in place of pg_table_size() and its relatives. */
extern void size_functions_init(void);

extern void check_right_to_call(Oid function);

/* --- statement_text.c
 * A statement's text without its values, by which its runs are counted together.
 */

/*
 * Writes "?" for each constant and parameter, "?, ..." for a list of them, and
 * one row for several that are then alike.  Comments are left out.
 */
extern void statement_text_mask(StringInfo out, const QueryDesc *query);

/* --- Sets up the views of what the cluster is doing. */

extern void stat_activity_init(void);
extern void signals_init(void);
extern void lock_waits_view_init(void);
extern void partition_sizes_init(void);

/* --- Who may see what a role's sessions do, by the rule of pg_stat_activity. */

#define HIDDEN_STATEMENT "<insufficient privilege>"

/* By name, as OIDs differ between nodes.  NULL for a process that has no role. */
static inline bool
may_watch_role(const char *name)
{
	Oid role = name != NULL ? get_role_oid(name, true) : InvalidOid;

	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   (OidIsValid(role) && has_privs_of_role(GetUserId(), role));
}

/* --- plan_profile.c */

/* Quick, and the same only for plans whose profiles have the same Exchanges. */
extern uint64 plan_shape(PlannedStmt *statement);

extern PlanProfile *plan_profile(PlannedStmt *statement);

/* --- statements.c */

extern void statements_init(void);

extern void statements_reset(void);

/* For hooks.c. */
extern void statements_before_end(QueryDesc *query);

#endif
