/*
 * sequence_copy.h
 *	  COPY FROM into a table whose defaults use a shared sequence.
 */
#ifndef COLOCATE_SEQUENCE_COPY_H
#define COLOCATE_SEQUENCE_COPY_H

#include "nodes/parsenodes.h"
#include "tcop/cmdtag.h"
#include "utils/queryenvironment.h"

/* Runs a COPY FROM whose defaults use a shared sequence.  Returns false for any other. */
extern bool copy_with_shared_sequences(CopyStmt *stmt, const char *text,
									   QueryEnvironment *environment, QueryCompletion *completion);

#endif
