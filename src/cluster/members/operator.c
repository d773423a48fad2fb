/*
 * operator.c
 *	  The first steps of the commands with which an operator runs the cluster.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/catalog/catalog.h"
#include "cluster/members/internal.h"
#include "ddl/schema/schema.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

void
check_superuser_call(FunctionCallInfo fcinfo, const char *command)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to run %s", command));
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("the arguments of %s must not be null", command));
}

char **
membership_begin(FunctionCallInfo fcinfo, const char *command)
{
	char **args = palloc(PG_NARGS() * sizeof(char *));

	check_superuser_call(fcinfo, command);
	for (int i = 0; i < PG_NARGS(); i++)
		args[i] = text_to_cstring(PG_GETARG_TEXT_PP(i));
	catalog_write_begin(command);
	return args;
}

void
operator_begin(FunctionCallInfo fcinfo, const char *command)
{
	check_superuser_call(fcinfo, command);
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	if (pinned_epoch != 0 || ddl_lock_is_taken() || is_link_backend() ||
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("%s cannot run in a transaction that has written or used distributed tables",
					   command),
				errhint("Run it by itself."));
	standing_check_identity();
}

int
operator_node(FunctionCallInfo fcinfo)
{
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const Cluster *cluster = cluster_get();

	foreach_node_id (node, cluster->roster)
		if (strcmp(cluster->members[node].name, name) == 0)
			return node;
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("node \"%s\" does not exist", name),
			errhint("colocate.nodes lists the members."));
}
