/*
 * exported_cut.h
 *	  Makes an exported snapshot cover every node, as a parallel pg_dump needs.
 */
#ifndef COLOCATE_EXPORTED_CUT_H
#define COLOCATE_EXPORTED_CUT_H

#include "base/util/utility_call.h"

/* Removes the file of the cut that this transaction has exported, if any. */
extern void exported_cut_remove(void);

/* For hooks.c. */
extern void exported_cut_utility(UtilityCall *call);
extern void exported_cut_watch_function(Oid function);

#endif
