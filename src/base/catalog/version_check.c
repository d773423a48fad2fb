/*
 * version_check.c
 *	  Whether the loaded library fits the extension in this database.
 *
 * Between a restart and ALTER EXTENSION UPDATE they differ.  The extension does
 * not count as absent then, or its tables would look empty and DDL would stay on
 * one node.  Instead, whatever asks about the cluster fails, and ordinary
 * statements do not ask.  They still read the tables "shared_object" and "route",
 * whose columns must stay, as must the first of "cluster".
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/fd.h"
#include "utils/guc.h"
#include "utils/inval.h"

#include "base/catalog/internal.h"

void
version_check_utility(UtilityCall *call)
{
	const AlterExtensionStmt *alter = (AlterExtensionStmt *) call->statement->utilityStmt;
	bool updates = IsA(alter, AlterExtensionStmt) && strcmp(alter->extname, EXTENSION_NAME) == 0;
	bool matched = updates && extension_has_library_version();

	utility_call_continue(call);
	if (!updates)
		return;

	/* Nothing else tells the backends that pg_extension has changed. */
	CacheInvalidateRelcacheAll();
	CommandCounterIncrement();

	if (matched && !extension_has_library_version())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot update to colocate %s while the server has loaded colocate %s",
					   extension_version(), library_version),
				errhint("Restart the server first."));
}

/* A test plays another release by naming it in a file of the data directory. */
static const char *
version_at_start(void)
{
#ifdef COLOCATE_FAULT_POINTS
	static char faked[32];
	FILE *file = AllocateFile("colocate.fault_point.version", "r");

	if (file != NULL)
	{
		bool found = fscanf(file, "%31s", faked) == 1;

		FreeFile(file);
		if (found)
			return faked;
	}
#endif
	return COLOCATE_VERSION;
}

void
version_check_init(void)
{
	DefineCustomStringVariable(VERSION_SETTING, "Shows the version of the loaded library.", NULL,
							   &library_version, version_at_start(), PGC_INTERNAL,
							   GUC_REPORT | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
							   NULL);
}
