/*
 * internal.h
 *	  What the files of maintenance/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_MAINTENANCE_INTERNAL_H
#define COLOCATE_MAINTENANCE_INTERNAL_H

#include "access/htup.h"
#include "catalog/objectaccess.h"
#include "lib/stringinfo.h"
#include "nodes/pathnodes.h"
#include "utils/relcache.h"

#include "base/catalog/catalog.h"
#include "base/util/clock.h"
#include "base/util/utility_call.h"
#include "query/maintenance/maintenance.h"
#include "storage/directory/directory.h"

/* --- maintenance.c: Takes the distributed tables out of VACUUM and ANALYZE statements. */

extern void maintenance_utility(UtilityCall *call);

/* --- maintenance_lock.c: Locks a table on several nodes. */

extern void maintenance_lock_init(void);

/* Waits for nothing, and is silent.  After a failure, the transaction may hold some of the locks.
 */
extern bool maintenance_try_lock(int table_id, NodeSet nodes, LOCKMODE mode);

/* --- stats.c: Statistics of a whole distributed table, kept with its shell on every node. */

extern void stats_init(void);

/*
 * Measures the table's size, and with VACOPT_ANALYZE among the options also
 * computes statistics for the named columns, or for all if there are none.
 * The caller has checked the user's rights.
 */
extern void stats_refresh(int table_id, bits32 options, List *columns);

/* --- stats_auto.c: Analyzes distributed tables when autovacuum would, had they been ordinary. */

extern void auto_analyze_init(void);

/* --- stats_columns.c: From a sample to pg_statistic, by the routines that ANALYZE uses. */

/* Lives in the memory context that is current when it is prepared. */
typedef struct Analysis Analysis;

/*
 * "columns" are String nodes.  NIL stands for all columns and index expressions.
 * "inherited" statistics are of the table with its subtables, and none are of indexes.
 */
extern Analysis *analysis_prepare(Relation shell, List *columns, bool inherited);

extern int analysis_rows_wanted(const Analysis *analysis);

/* Stores statistics for columns, index expressions and statistics objects. */
extern void analysis_run(Analysis *analysis, HeapTuple *rows, int nrows, double total_rows);

/* The share of the sample that an index covers. */
extern double analysis_index_fraction(const Analysis *analysis, Oid index);

/* --- stats_sample.c: A random sample of a distributed table's rows. */

typedef struct SampleLimits
{
	int blocks;
	int rows;
	int bytes; /* the last row may exceed it */
} SampleLimits;

/* Samples some of this node's leaves as one table.  The rows get the columns of "shape". */
extern void sample_write(StringInfo out, const DistTable *table, Oid shape, List *partitions,
						 const SampleLimits *limits);

/* The estimated number of rows that such a sample was drawn from. */
extern double sample_population(StringInfo sample);

/* Writes one sample in which every row had the same chance.  Returns its size. */
extern int samples_combine(StringInfo out, List *samples, int wanted);
extern HeapTuple *samples_read(StringInfo in, TupleDesc desc, int *nrows);

/* --- stats_size.c: How large a distributed table was when last measured, and is likely to be. */

typedef struct IndexSize
{
	Oid oid;
	RelationSize size;
} IndexSize;

/* Adds the present size of a leaf, or of a leaf's index. */
extern void size_add_clone(Oid relid, RelationSize *size);

/*
 * Records the whole table's size on this node, in pg_class too.  The shell is
 * locked against VACUUM.  "analyzed" restarts the count of changes.
 */
extern void size_store(const DistTable *table, Relation shell, const RelationSize *size,
					   List *indexes, bool analyzed);

/* The rows changed in this node's primaries since the last analysis, if it knows of one. */
extern int64 changes_since_analysis(const DistTable *table, bool *analyzed);

extern void size_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);
extern void size_supply(Oid relid, bool inhparent, RelOptInfo *rel);

/* --- vacuum_chains.c: Has the directories of chains lose the entries that no row needs. */

/* One pass over a directory.  The caller sets the first two fields, and zeroes the rest. */
typedef struct ChainVacuum
{
	int directory;
	bits32 options; /* VACOPT_* */
	bool done;
	ReclaimPosition position;
	int busy_table; /* whose lock the next step waits for */
	LOCKMODE busy_mode;
} ChainVacuum;

extern void vacuum_chains_init(void);

/* Each step takes a transaction of its own, at READ COMMITTED. */
extern void chain_vacuum_step(ChainVacuum *vacuum);

/* Whether a pass is worth it.  "since" is when this was last asked, or 0. */
extern bool chain_vacuum_is_due(int directory_id, Moment since);

/* --- vacuum_leaves.c: VACUUM of every node's leaves.  The caller has checked the user's rights. */

extern void vacuum_leaves_init(void);

/* "options" are the statement's DefElems, and do not ask for FULL. */
extern void vacuum_leaves(List *table_ids, List *options);

/* VACUUM FULL, in the current transaction.  "options" are VACOPT_*. */
extern void rewrite_leaves(int table_id, bits32 options);

/* After an error in a VACUUM that ran as another user. */
extern void vacuum_restore_user(void);

#endif
