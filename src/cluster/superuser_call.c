/*
 * superuser_call.c
 *	  The first checks of a function that administers the cluster.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "cluster/superuser_call.h"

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
