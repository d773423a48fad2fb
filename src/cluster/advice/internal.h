/*
 * internal.h
 *	  Better layouts, from the record of what statements move.  No other folder calls this one.
 *
 * model_table.c describes the tables, and workload.c prices the statements that monitor/ has
 * recorded under any layouts of them.  search.c tries out the layouts that the joins suggest, and
 * advice.c shows the best to the user.
 */
#ifndef COLOCATE_ADVICE_INTERNAL_H
#define COLOCATE_ADVICE_INTERNAL_H

#include "base/catalog/catalog.h"
#include "cluster/monitor/monitor.h"

/* --- model_table.c
 * A distributed table as the advice sees it: its facts, and a layout that can be tried out.
 */

typedef struct ModelTable ModelTable;

/* Columns are attribute numbers. */
typedef struct ModelLayout
{
	const Zone *zone; /* NULL for a copy on every node; a chained table's is its parent's */
	List *key;
	List *families;		/* if the key is hashed: each column's operator family */
	ModelTable *parent; /* NULL if the key is hashed */
	List *parent_key;
} ModelLayout;

typedef struct UniqueKey
{
	List *columns;
	Oid index; /* InvalidOid if only a chain keeps it unique, or nothing does */
	bool enforced;
} UniqueKey;

struct ModelTable
{
	Oid relid;
	int id;
	double rows;
	double bytes;
	List *unique_keys;
	bool may_change;

	ModelLayout layout;
	bool on_trial; /* its layout is being tried out */

	double written_bytes; /* what the recorded writes would send to one more node */
};

/* Finds or adds the table and its whole family in the list.  NULL if it has been dropped. */
extern ModelTable *model_table_load(List **tables, int id);

extern const Zone *model_zone(const ModelTable *table);
extern bool model_descends_from(const ModelTable *table, const ModelTable *ancestor);

/* These return false if the table cannot have that layout. */
extern bool model_layout_hashed(ModelLayout *layout, const ModelTable *table, const Zone *zone,
								List *key);
extern bool model_layout_chained(ModelLayout *layout, const ModelTable *table, List *key,
								 ModelTable *parent, List *parent_key);

/* At most what part of the rows has the key's commonest value, by the statistics; or 0. */
extern double commonest_share(const ModelTable *table, List *key);

/* --- workload.c
 * What the recorded statements would send, with the tables in their present layouts.
 */

typedef struct ModelStatement
{
	const StatementStats *stats;
	const PlanProfile *profile;
	ModelTable *tables[PROFILE_INPUTS]; /* NULL for rows that only the coordinator has */

	double measured;  /* the bytes that its joins sent, over all calls */
	double estimated; /* what the model makes of one of those calls */
	bool was_routed;

	double cost; /* as of the last workload_adopt_trials() */
} ModelStatement;

typedef struct Workload
{
	int nodes;
	List *tables;
	List *statements;
} Workload;

/* Inputs with the same number are joined where they are, and any with those ON_EVERY_NODE. */
typedef struct Groups
{
	int of[PROFILE_INPUTS];
} Groups;

#define ON_EVERY_NODE (-1)

extern Workload *workload_load(void);

/* The bytes that the tables on trial spare, and those that they add. */
extern void workload_compare(const Workload *workload, double *spared, double *added);

/* Makes the layouts on trial the ones that others are compared with. */
extern void workload_adopt_trials(Workload *workload);

extern Groups statement_groups(const ModelStatement *statement);

/* Whether it reads a table that is on trial, or chained to one that is. */
extern bool statement_is_affected(const ModelStatement *statement);

/* Whether its conditions lead to single partitions. */
extern bool statement_is_routed(const ModelStatement *statement);

/* Whether rows are sent to join the two inputs. */
extern bool join_needs_exchange(const ModelStatement *statement, const Groups *groups, int a,
								int b);

/* The columns of one input that equal these of another, or NIL unless all have one. */
extern List *equal_columns(const PlanProfile *profile, int input, int other, List *other_columns);

/* Those of its columns that equal any of the other's. */
extern List *join_columns(const PlanProfile *profile, int input, int other);

extern bool columns_are_fixed(const PlanProfile *profile, int input, List *key);

/* --- search.c: Finds the change of layout that would spare a workload most. */

typedef struct Change
{
	ModelTable *table;
	ModelLayout from;
	ModelLayout to;
} Change;

/* Changes that pay only together, each after those that it relies on. */
typedef struct Step
{
	List *changes;
	double saved;
	double score; /* the same, less a little for all that makes it a poorer design */
} Step;

/* It has no changes if nothing pays.  "candidates" starts as NIL, and is kept between calls. */
extern Step best_step(Workload *workload, List **candidates);

extern void changes_try(List *changes);
extern void changes_undo(List *changes);

/* Whether the change's key would fill some partitions far more than others. */
extern bool change_is_uneven(const Change *change);

#endif
