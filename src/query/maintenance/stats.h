/*
 * stats.h
 *	  Statistics of a whole distributed table, kept with its shell on every node.
 */
#ifndef COLOCATE_STATS_H
#define COLOCATE_STATS_H

#include "nodes/pg_list.h"

extern void stats_init(void);

/*
 * Measures the table's size, and with VACOPT_ANALYZE among the options also
 * computes statistics for the named columns, or for all if there are none.
 * The caller has checked the user's rights.
 */
extern void stats_refresh(int table_id, bits32 options, List *columns);

#endif
