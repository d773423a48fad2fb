/*
 * placed_anew.h
 *	  Keeps an old snapshot from finding a table empty whose rows were placed anew.
 */
#ifndef COLOCATE_PLACED_ANEW_H
#define COLOCATE_PLACED_ANEW_H

#include "base/catalog/catalog_cache.h"
#include "transaction/snapshot/cut.h"

/* Raises a serialization failure if the cut would miss the table's rows.  It must be locked. */
extern void check_placed_before(const DistTable *table, Cut *cut);

#endif
