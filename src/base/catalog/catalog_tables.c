/*
 * catalog_tables.c
 *	  Finds the catalog's tables, reads them, and notices when they change.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/internal.h"

#define MAX_SCAN_KEYS 3

static const struct
{
	const char *table;
	const char *index;
} path_names[CATALOG_PATH_COUNT] = {
	[CATALOG_CLUSTER] = {"cluster"},
	[CATALOG_SECRET] = {"secret"},
	[CATALOG_MEMBER] = {"member"},
	[CATALOG_FENCE] = {"fence"},
	[CATALOG_ZONE] = {"zone"},
	[CATALOG_ZONE_BY_ID] = {"zone", "zone_pkey"},
	[CATALOG_REPLICA_BY_ZONE] = {"replica", "replica_pkey"},
	[CATALOG_TARGET_BY_ZONE] = {"target", "target_pkey"},
	[CATALOG_TABLE] = {"dist_table"},
	[CATALOG_TABLE_BY_ID] = {"dist_table", "dist_table_pkey"},
	[CATALOG_TABLE_BY_RELID] = {"dist_table", "dist_table_relid_key"},
	[CATALOG_TABLE_BY_PARENT] = {"dist_table", "dist_table_parent_idx"},
	[CATALOG_SHARED_OBJECT] = {"shared_object", "shared_object_pkey"},
	[CATALOG_ROUTE] = {"route", "route_pkey"},
	[CATALOG_LAYOUT_ORIGIN] = {"layout_origin", "layout_origin_pkey"},
};

static enum
{
	PRESENCE_UNKNOWN,
	PRESENCE_ABSENT,
	PRESENCE_READY
} presence = PRESENCE_UNKNOWN;

char *library_version;

static Oid path_tables[CATALOG_PATH_COUNT];
static Oid path_indexes[CATALOG_PATH_COUNT];
static Oid extension_oid;
static Oid namespace_oid;
static Oid access_method_oid;
static uint64 version = 1;

static bool
catalog_includes(Oid relid)
{
	for (int path = 0; path < CATALOG_PATH_COUNT; path++)
		if (path_tables[path] == relid || path_indexes[path] == relid)
			return true;
	return false;
}

static void
relation_changed(Datum arg, Oid relid)
{
	if (OidIsValid(relid) && !catalog_includes(relid))
		return;
	presence = PRESENCE_UNKNOWN;
	version++;

	/* Plans rest on layouts, on placement and on what is shared. */
	ResetPlanCache();
}

/* Our schema comes and goes with the extension. */
static void
schema_changed(Datum arg, int cache, uint32 hash)
{
	presence = PRESENCE_UNKNOWN;
}

void
catalog_tables_init(void)
{
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, schema_changed, 0);
}

char *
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

/* Some are missing while the extension is being dropped, and may be in another version. */
static bool
find_tables(void)
{
	bool complete = true;

	namespace_oid = get_namespace_oid(CATALOG_SCHEMA, true);
	access_method_oid = get_table_am_oid(SHELL_ACCESS_METHOD, true);

	for (int path = 0; path < CATALOG_PATH_COUNT; path++)
	{
		const char *index = path_names[path].index;

		path_tables[path] = get_relname_relid(path_names[path].table, namespace_oid);
		path_indexes[path] = index ? get_relname_relid(index, namespace_oid) : InvalidOid;
		if (index && !OidIsValid(path_indexes[path]))
			path_tables[path] = InvalidOid;
		complete &= OidIsValid(path_tables[path]);
	}
	return complete;
}

static bool
own_script_is_running(void)
{
	return creating_extension && CurrentExtensionObject == extension_oid;
}

bool
catalog_ready(void)
{
	if (likely(presence != PRESENCE_UNKNOWN))
		return presence == PRESENCE_READY && !own_script_is_running();
	if (!IsTransactionState() || !OidIsValid(MyDatabaseId) || IsBinaryUpgrade)
		return false;

	extension_oid = get_extension_oid(EXTENSION_NAME, true);
	if (!OidIsValid(extension_oid))
		presence = PRESENCE_ABSENT;
	else if (!own_script_is_running() && (find_tables() || !extension_has_library_version()))
		presence = PRESENCE_READY;
	return presence == PRESENCE_READY;
}

uint64
catalog_version(void)
{
	return version;
}

Oid
shell_access_method(void)
{
	return catalog_ready() ? access_method_oid : InvalidOid;
}

Oid
catalog_namespace(void)
{
	return catalog_ready() ? namespace_oid : InvalidOid;
}

Oid
catalog_relid(CatalogPath path)
{
	if (!catalog_ready())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"%s\" is not installed in this database", EXTENSION_NAME),
				errhint("Run CREATE EXTENSION %s.", EXTENSION_NAME));
	if (!OidIsValid(path_tables[path]))
		report_version_mismatch(ERROR);
	return path_tables[path];
}

void
catalog_scan_begin(CatalogScan *scan, CatalogPath path, int nkeys, const Datum *keys)
{
	ScanKeyData scan_keys[MAX_SCAN_KEYS];
	Relation index = NULL;

	Assert(nkeys <= MAX_SCAN_KEYS && (nkeys == 0 || path_names[path].index != NULL));
	scan->rel = table_open(catalog_relid(path), AccessShareLock);
	if (nkeys > 0)
		index = index_open(path_indexes[path], AccessShareLock);
	for (int i = 0; i < nkeys; i++)
		ScanKeyInit(&scan_keys[i], index->rd_index->indkey.values[i], BTEqualStrategyNumber,
					index->rd_opcintype[i] == OIDOID ? F_OIDEQ : F_INT4EQ, keys[i]);
	if (index)
		index_close(index, AccessShareLock);

	scan->scan = systable_beginscan(scan->rel, path_indexes[path], OidIsValid(path_indexes[path]),
									NULL, nkeys, scan_keys);
}

bool
catalog_scan_next(CatalogScan *scan)
{
	scan->row = systable_getnext(scan->scan);
	if (scan->row)
		return true;
	systable_endscan(scan->scan);
	table_close(scan->rel, AccessShareLock);
	return false;
}

Datum
catalog_datum(const CatalogScan *scan, int column)
{
	bool isnull;
	Datum value = heap_getattr(scan->row, column, RelationGetDescr(scan->rel), &isnull);

	return isnull ? (Datum) 0 : value;
}

char *
catalog_text(const CatalogScan *scan, int column)
{
	Datum value = catalog_datum(scan, column);

	return value ? TextDatumGetCString(value) : NULL;
}

static List *
catalog_attnums(const CatalogScan *scan, int column)
{
	Datum value = catalog_datum(scan, column);
	ArrayType *array = value ? DatumGetArrayTypeP(value) : NULL;
	int count = array ? ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) : 0;
	List *attnums = NIL;

	for (int i = 0; i < count; i++)
		attnums = lappend_int(attnums, ((int16 *) ARR_DATA_PTR(array))[i]);
	return attnums;
}

static int
compare_row_ids(const ListCell *a, const ListCell *b)
{
	return ((TableRow *) lfirst(a))->id - ((TableRow *) lfirst(b))->id;
}

List *
table_rows(CatalogPath path, Datum key)
{
	CatalogScan scan;
	List *rows = NIL;

	for (catalog_scan_begin(&scan, path, path == CATALOG_TABLE ? 0 : 1, &key);
		 catalog_scan_next(&scan);)
	{
		TableRow *row = palloc(sizeof(TableRow));

		row->id = catalog_int(&scan, TABLE_ID);
		row->relid = DatumGetObjectId(catalog_datum(&scan, TABLE_RELID));
		row->zone = catalog_int(&scan, TABLE_ZONE);
		row->key = catalog_attnums(&scan, TABLE_KEY);
		row->is_directory = DatumGetBool(catalog_datum(&scan, TABLE_IS_DIRECTORY));
		row->parent = catalog_int(&scan, TABLE_PARENT);
		row->parent_key = catalog_attnums(&scan, TABLE_PARENT_KEY);
		row->directory = catalog_int(&scan, TABLE_DIRECTORY);
		row->unique_index = DatumGetObjectId(catalog_datum(&scan, TABLE_UNIQUE_INDEX));
		row->row_xmin = HeapTupleHeaderGetXmin(scan.row->t_data);
		rows = lappend(rows, row);
	}
	list_sort(rows, compare_row_ids);
	return rows;
}

List *
table_rows_all(void)
{
	return table_rows(CATALOG_TABLE, (Datum) 0);
}

List *
directory_rows(int parent)
{
	List *rows = table_rows(CATALOG_TABLE_BY_PARENT, Int32GetDatum(parent));
	ListCell *cell;

	foreach (cell, rows)
		if (!((TableRow *) lfirst(cell))->is_directory)
			rows = foreach_delete_current(rows, cell);
	return rows;
}

TableRow *
table_row(int id)
{
	List *rows = table_rows(CATALOG_TABLE_BY_ID, Int32GetDatum(id));

	return rows ? linitial(rows) : NULL;
}

/*
 * The nodes commit a CREATE TABLE one after another.  A client of a node that
 * has committed can send us a request about the table while our part is still
 * prepared, and no MVCC snapshot shows its row.  A dirty snapshot does, and
 * XactLockTableWait() returns once COMMIT PREPARED has sent its invalidations.
 */
void
table_row_await(int id)
{
	Relation rel = table_open(catalog_relid(CATALOG_TABLE_BY_ID), AccessShareLock);
	TransactionId writer = InvalidTransactionId;
	SnapshotData dirty;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&key, TABLE_ID, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(id));
	scan = systable_beginscan(rel, path_indexes[CATALOG_TABLE_BY_ID], true, &dirty, 1, &key);
	if (HeapTupleIsValid(row = systable_getnext(scan)))
		writer = HeapTupleHeaderGetXmin(row->t_data);
	systable_endscan(scan);
	table_close(rel, AccessShareLock);

	if (TransactionIdIsNormal(writer) && !TransactionIdIsCurrentTransactionId(writer))
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	AcceptInvalidationMessages();
}

PG_FUNCTION_INFO_V1(colocate_catalog_changed);

Datum
colocate_catalog_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "colocate.catalog_changed() was not called as a trigger");
	CacheInvalidateRelcache(((TriggerData *) fcinfo->context)->tg_relation);
	return PointerGetDatum(NULL);
}

Oid
catalog_function(const char *name, int nargs, const Oid *types, bool missing_ok)
{
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
								   PointerGetDatum(buildoidvector(types, nargs)),
								   ObjectIdGetDatum(catalog_namespace()));

	if (!OidIsValid(function) && !missing_ok)
		elog(ERROR, "function %s.%s does not exist", CATALOG_SCHEMA, name);
	return function;
}

bool
object_is_listed_as_shared(Oid classid, Oid objid)
{
	CatalogScan scan;
	Datum keys[] = {ObjectIdGetDatum(classid), ObjectIdGetDatum(objid)};
	bool found = false;

	for (catalog_scan_begin(&scan, CATALOG_SHARED_OBJECT, 2, keys); catalog_scan_next(&scan);)
		found = true;
	return found;
}
