/*
 * utility_call.h
 *	  The arguments of a utility hook, for one that passes them around.
 */
#ifndef COLOCATE_UTILITY_CALL_H
#define COLOCATE_UTILITY_CALL_H

#include "tcop/utility.h"

typedef struct UtilityCall
{
	PlannedStmt *statement;
	const char *text;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} UtilityCall;

/* "next" is NULL for PostgreSQL itself. */
static inline void
utility_call_run(const UtilityCall *call, ProcessUtility_hook_type next)
{
	(next ? next : standard_ProcessUtility)(call->statement, call->text, call->read_only_tree,
											call->context, call->params, call->environment,
											call->destination, call->completion);
}

#endif
