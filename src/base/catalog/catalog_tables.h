/*
 * catalog_tables.h
 *	  The tables of sql/install/10_catalog.sql, and how to read them.
 *
 * They are written with SQL, through link/command.h.
 */
#ifndef COLOCATE_CATALOG_TABLES_H
#define COLOCATE_CATALOG_TABLES_H

#include "access/genam.h"
#include "access/htup.h"
#include "nodes/pg_list.h"

#define EXTENSION_NAME "colocate"
#define CATALOG_SCHEMA "colocate"
#define SHELL_ACCESS_METHOD "colocate"

/* The version of everything stored: the catalog, the hash and the leaves. */
#define CATALOG_FORMAT 1

/* A table, or a table by one of its indexes. */
typedef enum CatalogPath
{
	CATALOG_CLUSTER,
	CATALOG_SECRET,
	CATALOG_MEMBER,
	CATALOG_FENCE,
	CATALOG_ZONE,
	CATALOG_ZONE_BY_ID,
	CATALOG_REPLICA_BY_ZONE,
	CATALOG_TARGET_BY_ZONE,
	CATALOG_TABLE,
	CATALOG_TABLE_BY_ID,
	CATALOG_TABLE_BY_RELID,
	CATALOG_TABLE_BY_PARENT,
	CATALOG_SHARED_OBJECT,
	CATALOG_ROUTE,
	CATALOG_LAYOUT_ORIGIN,
	CATALOG_PATH_COUNT
} CatalogPath;

/* Column numbers. */
enum
{
	CLUSTER_FORMAT = 1,
	CLUSTER_NAME,
	CLUSTER_SELF,
	CLUSTER_EPOCH,
	CLUSTER_LINK_ROLE,
	CLUSTER_HOME,
	CLUSTER_BARRIER,
	CLUSTER_UUID
};

enum
{
	SECRET_SECRET = 1
};

enum
{
	MEMBER_ID = 1,
	MEMBER_NAME,
	MEMBER_CONNINFO,
	MEMBER_STATE,
	MEMBER_TERM,
	MEMBER_DISOWNED,
	MEMBER_SINCE,
	MEMBER_ATTRIBUTES
};

enum
{
	FENCE_NODE = 1,
	FENCE_TERM,
	FENCE_SINCE
};

enum
{
	ZONE_ID = 1,
	ZONE_NAME,
	ZONE_PARTITIONS,
	ZONE_REPLICAS,
	ZONE_IS_DEFAULT,
	ZONE_OWNER,
	ZONE_STORAGE_PROFILES,
	ZONE_NODES_FILTER,
	ZONE_SCALE_UP,
	ZONE_SCALE_DOWN
};

enum
{
	REPLICA_ZONE = 1,
	REPLICA_PARTITION,
	REPLICA_NODE,
	REPLICA_IS_PRIMARY,
	REPLICA_STATE,
	REPLICA_SINCE
};

enum
{
	TARGET_ZONE = 1,
	TARGET_PARTITION,
	TARGET_PRIMARY,
	TARGET_NODES
};

enum
{
	TABLE_ID = 1,
	TABLE_RELID,
	TABLE_ZONE,
	TABLE_KEY,
	TABLE_IS_DIRECTORY,
	TABLE_PARENT,
	TABLE_PARENT_KEY,
	TABLE_DIRECTORY,
	TABLE_UNIQUE_INDEX
};

enum
{
	LAYOUT_ORIGIN_ID = 1,
	LAYOUT_ORIGIN_KEY,
	LAYOUT_ORIGIN_PARENT
};

enum
{
	SHARED_CLASS = 1,
	SHARED_OBJECT,
	SHARED_ID
};

enum
{
	ROUTE_FUNCTION = 1,
	ROUTE_TABLE,
	ROUTE_ARGUMENTS
};

/*
 * Sees what is committed now and this transaction's own writes, at any isolation
 * level, since systable_beginscan() takes a catalog snapshot.
 */
typedef struct CatalogScan
{
	Relation rel;
	SysScanDesc scan;
	HeapTuple row;
} CatalogScan;

extern void catalog_tables_init(void);

/* False while the extension is absent, or is being created or dropped. */
extern bool catalog_ready(void);

/* version_check.c says what happens while these two differ. */
extern char *library_version;
extern char *extension_version(void); /* NULL without the extension */

/* These three are for a database that has the extension.  The first reads none of its tables. */
extern bool extension_has_library_version(void);

/* Adds the catalog's format to that, and is cached. */
extern bool versions_match(void);

extern void report_version_mismatch(int elevel);

/* Rises whenever the catalog may have changed. */
extern uint64 catalog_version(void);

/* InvalidOid unless catalog_ready(). */
extern Oid shell_access_method(void);
extern Oid catalog_namespace(void);

extern Oid catalog_relid(CatalogPath path);

/*
 * "keys" are values for the index's leading columns, which are all int4 or oid.
 * Rows come in the index's order, and in none if the path has no index.
 */
extern void catalog_scan_begin(CatalogScan *scan, CatalogPath path, int nkeys, const Datum *keys);

/* Ends the scan when it returns false. */
extern bool catalog_scan_next(CatalogScan *scan);

/* Columns of the current row.  NULL reads as zero, or as a null pointer. */
extern Datum catalog_datum(const CatalogScan *scan, int column);
extern char *catalog_text(const CatalogScan *scan, int column);

#define catalog_int(scan, column) DatumGetInt32(catalog_datum(scan, column))
#define catalog_int64(scan, column) DatumGetInt64(catalog_datum(scan, column))

/* A row of colocate.dist_table.  During DROP, its relation may be gone. */
typedef struct TableRow
{
	int id;
	Oid relid;
	int zone;
	List *key; /* attribute numbers */
	bool is_directory;
	int parent; /* 0 if none */
	List *parent_key;
	int directory;
	Oid unique_index;
	TransactionId writer; /* of this version of the row */
} TableRow;

/* TableRows in order of id, which is the same on every node. */
extern List *table_rows(CatalogPath path, Datum key);
extern List *table_rows_all(void);
extern List *directory_rows(int parent);

extern TableRow *table_row(int id); /* or NULL */

/* Waits for the transaction that is adding a table, which may have committed on other nodes. */
extern void table_row_await(int id);

/* A function of the extension.  The user needs no right to its schema. */
extern Oid catalog_function(const char *name, int nargs, const Oid *types, bool missing_ok);

#endif
