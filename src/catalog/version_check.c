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

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "catalog/catalog_tables.h"
#include "catalog/version_check.h"

char *library_version;

/* NULL without the extension. */
static char *
extension_version(void)
{
	Relation rel = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool isnull;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(EXTENSION_NAME));
	scan = systable_beginscan(rel, ExtensionNameIndexId, true, NULL, 1, &key);
	if (HeapTupleIsValid(row = systable_getnext(scan)))
		version = TextDatumGetCString(
			heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(rel), &isnull));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return version;
}

bool
extension_has_library_version(void)
{
	const char *version = extension_version();

	return version != NULL && strcmp(version, library_version) == 0;
}

static int
stored_format(void)
{
	CatalogScan scan;
	int format = 0;

	for (catalog_scan_begin(&scan, CATALOG_CLUSTER, 0, NULL); catalog_scan_next(&scan);)
		format = catalog_int(&scan, CLUSTER_FORMAT);
	return format;
}

bool
versions_match(void)
{
	static uint64 checked;
	static bool match;

	while (checked != catalog_version())
	{
		uint64 before = catalog_version();

		match = stored_format() == CATALOG_FORMAT && extension_has_library_version();
		checked = before;
	}
	return match;
}

void
report_version_mismatch(int elevel)
{
	const char *version = extension_version();

	if (version != NULL && strcmp(version, library_version) != 0)
		ereport(elevel, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the database has colocate %s, but its server has loaded colocate %s",
					   version, library_version),
				strverscmp(version, library_version) < 0
					? errhint("Run ALTER EXTENSION colocate UPDATE in that database.")
					: errhint("Install colocate %s and restart that server.", version));
	else
		ereport(elevel, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the colocate catalog has format %d, but this library reads format %d",
					   stored_format(), CATALOG_FORMAT),
				errhint("Install the build of colocate that this database was last used with."));
}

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
