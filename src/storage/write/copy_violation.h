/*
 * copy_violation.h
 *	  A primary's answer to rows of COPY that violate a constraint.
 */
#ifndef COLOCATE_COPY_VIOLATION_H
#define COLOCATE_COPY_VIOLATION_H

#include "lib/stringinfo.h"

/* On the primary: has "serve" carry out a batch of row operations, and writes the reply. */
extern void serve_noting_violation(void (*serve)(StringInfo body, StringInfo reply),
								   StringInfo body, StringInfo reply);

/* Whether the reply is a violation, to which nothing may be added. */
extern bool copy_violation_pending(void);

/* On the coordinator: reads the beginning of that reply, and raises its violation, if any. */
extern void copy_violation_raise(StringInfo reply);

extern void copy_violation_refuse_commit(void);
extern void copy_violation_abort(int nest_level);

#endif
