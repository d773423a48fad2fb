/*
 * internal.h
 *	  What the files of monitor/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_MONITOR_INTERNAL_H
#define COLOCATE_MONITOR_INTERNAL_H

#include "executor/execdesc.h"

#include "base/catalog/catalog.h"
#include "cluster/monitor/monitor.h"
#include "network/link/link.h"

/* --- views.c: What the views share. */

/* The handler runs as any role, and must neither wait for users' locks nor raise an error. */
extern void answer_all_nodes(RequestKind kind, RequestHandler handler);

/* The replies, one after another.  Warns of a silent node that its "things" are left out. */
extern StringInfo ask_all_nodes(RequestKind kind, const char *things);

/*
 * Whether the user may see a role's statements, by the rule of pg_stat_activity.  The role is
 * given by name, as OIDs differ between nodes.  NULL stands for a process that has none.
 */
extern bool may_watch_role(const char *name);

#define HIDDEN_STATEMENT "<insufficient privilege>"

extern void check_right_to_call(Oid function);

/* --- equalities.c: Which columns of its tables a finished plan requires to be equal. */

typedef struct Equalities Equalities;

typedef struct EquatedColumn
{
	Index relation; /* in the range table */
	AttrNumber attnum;
	int class_number; /* the same for columns that are equal */
	bool fixed;		  /* they equal a value that is known before any row is read */
} EquatedColumn;

extern Equalities *equalities_create(const PlannedStmt *statement);

/* Adds the conditions of one node, or those that tie a subquery to the node that has it. */
extern void equalities_add_node(Equalities *equalities, Plan *plan);
extern void equalities_add_subplan(Equalities *equalities, Plan *plan, const SubPlan *subplan);

extern List *equalities_columns(Equalities *equalities);

/* --- statement_text.c
 * A statement's text without its values, by which its runs are counted together.
 */

/*
 * Writes "?" for each constant and parameter, "?, ..." for a list of them, and
 * one row for several that are then alike.  Comments are left out.
 */
extern void statement_text_mask(StringInfo out, const QueryDesc *query);

/* --- plan_profile.c */

/* Quick, and the same only for plans whose profiles have the same Exchanges. */
extern uint64 plan_shape(PlannedStmt *statement);

extern PlanProfile *plan_profile(PlannedStmt *statement);

/* --- The views themselves. */

extern void stat_exchanges_init(void);
extern void stat_activity_init(void);
extern void lock_waits_view_init(void);
extern void sizes_init(void);

/* For hooks.c. */
extern void statements_before_end(QueryDesc *query);

#endif
