/*
 * table_distribution.h
 *	  The distribution of a table's rows that pass some conditions.
 */
#ifndef COLOCATE_TABLE_DISTRIBUTION_H
#define COLOCATE_TABLE_DISTRIBUTION_H

#include "query/planner/distribution.h"

/* The conditions are RestrictInfos.  Directories can be read only by the coordinator. */
extern const Distribution *distribution_of_table(PlannerInfo *root, RelOptInfo *rel,
												 const DistTable *table, List *conditions,
												 bool use_directories);

/* The one partition in which a row with this colocation key belongs. */
extern const Distribution *distribution_of_row(const DistTable *table, List *key_values);

#endif
