/*
 * call_redirect.c
 *	  Points calls of PostgreSQL's functions that know only this node at ours.
 *
 * Nearly every expression passes through the planner's hook.  The catalog keeps
 * the stock functions, so that defaults and views look and dump as usual.
 *
 * This is for what interpose.h cannot do: expressions that are no function calls,
 * and calls that need other arguments.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/interpose.h"
#include "query/planner/internal.h"

#define MAX_REDIRECTIONS 8

static const Redirection *redirections[MAX_REDIRECTIONS];
static int nredirections;

/* The planner fills in default arguments only after our hook.  NIL if there are none to fill in. */
static List *
arguments_with_defaults(const FuncExpr *call)
{
	List *args = NIL;
	HeapTuple function;

	if (call->funcid < FirstNormalObjectId)
		return NIL;
	function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	if (!HeapTupleIsValid(function))
		return NIL;
	if (((Form_pg_proc) GETSTRUCT(function))->pronargs > list_length(call->args))
		args = expand_function_arguments(call->args, false, call->funcresulttype, function);
	ReleaseSysCache(function);
	return args;
}

static const Redirection *
redirection_for(const Node *node)
{
	for (int i = 0; i < nredirections; i++)
		if (redirections[i]->applies(node))
			return redirections[i];
	return NULL;
}

bool
has_redirected_call(Node *node, void *context)
{
	List *args;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_redirected_call, context, 0);
	if (IsA(node, FuncExpr) && (args = arguments_with_defaults((FuncExpr *) node)) != NIL)
		return has_redirected_call((Node *) args, context);
	return redirection_for(node) != NULL ||
		   expression_tree_walker(node, has_redirected_call, context);
}

Node *
redirect_calls(Node *node, void *context)
{
	const Redirection *redirection;
	List *args;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, redirect_calls, context, 0);
	if (IsA(node, FuncExpr) && (args = arguments_with_defaults((FuncExpr *) node)) != NIL)
	{
		node = copyObject(node);
		((FuncExpr *) node)->args = args;
	}
	node = expression_tree_mutator(node, redirect_calls, context);
	redirection = redirection_for(node);
	return redirection != NULL ? redirection->replace(node) : node;
}

Query *
call_redirect_query(Query *query)
{
	if (catalog_ready() && has_redirected_call((Node *) query, NULL))
		query = (Query *) redirect_calls((Node *) query, NULL);
	return query;
}

static bool
source_mentions(const char *source, bool is_text, const Redirection *redirection)
{
	for (int i = 0; i < redirection->nfunctions; i++)
	{
		char node[32];

		snprintf(node, sizeof(node), ":funcid %u ", redirection->functions[i].function);
		if (strstr(source, is_text ? redirection->functions[i].name : node) != NULL)
			return true;
	}
	return false;
}

static bool
body_mentions_stock_function(HeapTuple function)
{
	bool is_text;
	bool isnull;
	Datum body = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosqlbody, &is_text);
	char *source = TextDatumGetCString(
		is_text ? SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull) : body);
	bool found = false;

	for (char *c = source; *c; c++)
		*c = pg_ascii_tolower(*c);
	for (int i = 0; i < nredirections && !found; i++)
		found = source_mentions(source, is_text, redirections[i]);
	pfree(source);
	return found;
}

static bool
source_is_interposed(HeapTuple function)
{
	bool isnull;
	char *name =
		TextDatumGetCString(SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull));
	bool found = is_interposed(name);

	pfree(name);
	return found;
}

/*
 * The planner would inline an SQL function after our hook, and the JIT compiler the
 * stock code of an interposed one.  Neither does if a hook wants to see the calls.
 */
bool
call_redirect_prevents_inlining(Oid function)
{
	HeapTuple tuple;
	Oid language;
	bool prevent;

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return false;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	if (language == INTERNALlanguageId)
		prevent = source_is_interposed(tuple);
	else
		prevent = language == SQLlanguageId && function >= FirstNormalObjectId &&
				  body_mentions_stock_function(tuple) && catalog_ready();
	ReleaseSysCache(tuple);
	return prevent;
}

void
redirection_register(const Redirection *redirection)
{
	Assert(nredirections < MAX_REDIRECTIONS);
	redirections[nredirections++] = redirection;
}
