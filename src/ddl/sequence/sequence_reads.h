/*
 * sequence_reads.h
 *	  Refuses to show a shared sequence's mark on a node that may have missed a grant.
 */
#ifndef COLOCATE_SEQUENCE_READS_H
#define COLOCATE_SEQUENCE_READS_H

#include "nodes/plannodes.h"

/* For hooks.c. */
extern void sequence_reads_check_plan(const PlannedStmt *plan);
extern void sequence_reads_check_function(Oid function);

#endif
