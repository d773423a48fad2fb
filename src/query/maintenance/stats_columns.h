/*
 * stats_columns.h
 *	  From a sample to pg_statistic, by the routines that ANALYZE uses.
 */
#ifndef COLOCATE_STATS_COLUMNS_H
#define COLOCATE_STATS_COLUMNS_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Lives in the memory context that is current when it is prepared. */
typedef struct Analysis Analysis;

/* "columns" are String nodes.  NIL stands for all columns and index expressions. */
extern Analysis *analysis_prepare(Relation shell, List *columns);

extern int analysis_rows_wanted(const Analysis *analysis);

/* Stores statistics for columns, index expressions and statistics objects. */
extern void analysis_run(Analysis *analysis, HeapTuple *rows, int nrows, double total_rows);

/* The share of the sample that an index covers. */
extern double analysis_index_fraction(const Analysis *analysis, Oid index);

#endif
