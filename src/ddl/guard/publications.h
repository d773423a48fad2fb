/*
 * publications.h
 *	  Keeps the cluster's tables out of logical replication's publications.
 */
#ifndef COLOCATE_PUBLICATIONS_H
#define COLOCATE_PUBLICATIONS_H

#include "base/util/utility_call.h"

/*
 * Fails if a publication on this node covers a table of ours, and keeps any
 * from doing so until the transaction ends.  Call it after making such a table,
 * or moving one to another schema.
 */
extern void publications_check(void);

/* For hooks.c. */
extern void publications_utility(UtilityCall *call);

#endif
