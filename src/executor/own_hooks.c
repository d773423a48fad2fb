/*
 * own_hooks.c
 *	  Runs a fragment through our executor hooks, and past those of other extensions.
 *
 * Libraries that are loaded after ours have their hooks ahead of ours, so a
 * fragment enters the chain at our first.  Those loaded before have theirs
 * behind ours, so our last one takes a fragment straight to PostgreSQL.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "compat.h"
#include "executor/own_hooks.h"

typedef struct Hooks
{
	ExecutorStart_hook_type start;
	ExecutorFinish_hook_type finish;
	ExecutorEnd_hook_type end;
} Hooks;

static Hooks ours;
static Hooks earlier;
static ExecutorCheckPerms_hook_type check_permissions;

/* A fragment is known by the address of its text. */
static const char no_text[] = "";

#define is_fragment(query) ((query)->sourceText == no_text)

/*
 * The statement's rights have been checked, and an auditor has seen that.  This
 * stands in for one call only, since starting a plan can run a user's function.
 */
static bool
pass_fragment(CHECK_PERMISSIONS_PARAMETERS, bool report)
{
	ExecutorCheckPerms_hook = check_permissions;
	return true;
}

static void
start_fragment(QueryDesc *query, int flags)
{
	check_permissions = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = pass_fragment;
	PG_TRY();
	{
		standard_ExecutorStart(query, flags);
	}
	PG_FINALLY();
	{
		ExecutorCheckPerms_hook = check_permissions;
	}
	PG_END_TRY();
}

static void
last_start(QueryDesc *query, int flags)
{
	if (is_fragment(query))
		start_fragment(query, flags);
	else
		(earlier.start != NULL ? earlier.start : standard_ExecutorStart)(query, flags);
}

static void
last_finish(QueryDesc *query)
{
	(is_fragment(query) ? standard_ExecutorFinish : earlier.finish)(query);
}

static void
last_end(QueryDesc *query)
{
	(is_fragment(query) ? standard_ExecutorEnd : earlier.end)(query);
}

static Hooks
installed_hooks(void)
{
	return (Hooks){ExecutorStart_hook, ExecutorFinish_hook, ExecutorEnd_hook};
}

void
own_hooks_begin(void)
{
	earlier = installed_hooks();
	ExecutorStart_hook = last_start;
	if (earlier.finish != NULL)
		ExecutorFinish_hook = last_finish;
	if (earlier.end != NULL)
		ExecutorEnd_hook = last_end;
}

void
own_hooks_end(void)
{
	ours = installed_hooks();
}

void
own_executor_start(QueryDesc *query, int flags)
{
	query->sourceText = no_text;
	ours.start(query, flags);
}

void
own_executor_finish(QueryDesc *query)
{
	ours.finish(query);
}

void
own_executor_end(QueryDesc *query)
{
	ours.end(query);
}
