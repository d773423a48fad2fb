/*
 * hooks.h
 *	  Every hook of PostgreSQL's that we use, with our steps in their order.
 */
#ifndef COLOCATE_HOOKS_H
#define COLOCATE_HOOKS_H

#include "executor/execdesc.h"

extern void hooks_install(void);

/*
 * In place of ExecutorStart() and its like, these run a fragment through our steps and past the
 * hooks of other extensions.  Those expect a statement, with a text, a whole range table and a
 * call of ExecutorRun().  They see the statement of which the fragment is a part.
 */
extern void hooks_start_fragment(QueryDesc *query, int flags);
extern void hooks_finish_fragment(QueryDesc *query);
extern void hooks_end_fragment(QueryDesc *query);

#endif
