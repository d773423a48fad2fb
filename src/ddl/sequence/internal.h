/*
 * internal.h
 *	  What the files of sequence/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SEQUENCE_INTERNAL_H
#define COLOCATE_SEQUENCE_INTERNAL_H

#include "nodes/plannodes.h"

#include "ddl/sequence/sequence.h"

/* --- sequence_guard.c
 * Refuses an identity that a subscription has drawn from a shared sequence.
 */

extern void sequence_guard_check(void);

/* --- sequence_reads.c
 * Refuses to show a shared sequence's mark on a node that may have missed a grant.
 */

/* For hooks.c. */
extern void sequence_reads_check_plan(const PlannedStmt *plan);
extern void sequence_reads_check_function(Oid function);

#endif
