/*
 * utility_call.h
 *	  A utility statement on its way through the steps that hooks.c lists.
 *
 * A step does its own work before and after utility_call_continue(), which runs the remaining
 * steps and then PostgreSQL.  A step that does not continue has taken the statement over.
 */
#ifndef COLOCATE_UTILITY_CALL_H
#define COLOCATE_UTILITY_CALL_H

#include "tcop/utility.h"

typedef struct UtilityCall UtilityCall;
typedef void (*UtilityStep)(UtilityCall *call);

struct UtilityCall
{
	/* The arguments of ProcessUtility(). */
	PlannedStmt *statement;
	const char *text;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;

	const UtilityStep *remaining;
};

/* Each step gets its own copy of the call, so it may change the arguments, or continue twice. */
static inline void
utility_call_continue(const UtilityCall *call)
{
	UtilityCall next = *call;

	next.remaining++;
	call->remaining[0](&next);
}

#endif
