/*
 * vacuum_leaves.h
 *	  VACUUM of every node's leaves.  The caller has checked the user's rights.
 */
#ifndef COLOCATE_VACUUM_LEAVES_H
#define COLOCATE_VACUUM_LEAVES_H

#include "nodes/pg_list.h"

extern void vacuum_leaves_init(void);

/* "options" are the statement's DefElems, and do not ask for FULL. */
extern void vacuum_leaves(List *table_ids, List *options);

/* VACUUM FULL, in the current transaction.  "options" are VACOPT_*. */
extern void rewrite_leaves(int table_id, bits32 options);

/* After an error in a VACUUM that ran as another user. */
extern void vacuum_restore_user(void);

#endif
