/*
 * catalog.h
 *	  The cluster's nodes, zones and tables, cached per backend, and the hash.
 *
 * The catalog is a set of ordinary tables, of which every node has a copy.  catalog_tables.c reads
 * their rows, and catalog_cache.c builds from those the Cluster, Zone and DistTable that the rest
 * of the code looks up.  key_hash.c takes a row's key to its partition, and placement.c plans which
 * nodes should hold each partition.  Nothing here writes the catalog.
 */
#ifndef COLOCATE_CATALOG_H
#define COLOCATE_CATALOG_H

#include "access/attnum.h"
#include "access/genam.h"
#include "access/htup.h"
#include "datatype/timestamp.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "base/util/node_set.h"

/* --- key_column.c: The columns of a key, and which types they may have. */

typedef struct KeyColumn
{
	AttrNumber attnum;
	Oid type; /* with domains resolved */
	Oid collation;
	Oid hash_family;
	Oid btree_family; /* InvalidOid if the type has no order */
	bool not_null;
	FmgrInfo hash; /* the type's extended hash function */
} KeyColumn;

/* Why values of a type cannot be hashed as a key, as a sentence; or NULL if they can. */
extern const char *key_type_objection(Oid type);

/* For values that are not a table's column. */
extern void key_column_init_type(KeyColumn *column, Oid value_type, Oid collation);

/* Fails if the current statement has dropped the column. */
extern void key_column_init(KeyColumn *column, Oid relid, AttrNumber attnum);

/* Whether two collations take the same strings for equal. */
extern bool collations_agree(Oid a, Oid b);

/* --- catalog_cache.c
 * This backend's picture of the cluster, its zones and its tables.
 *
 * What these functions return is read-only and stays valid to the end of the
 * transaction, even if the catalog changes meanwhile.  Two calls may return
 * different copies, so compare ids rather than pointers.  A change of the
 * catalog invalidates every cached plan.
 */

/* A global TID has ten bits for the partition. */
#define MAX_PARTITIONS 1024

#define REPLICAS_ALL PG_INT32_MAX
#define TIMER_OFF PG_INT32_MAX

typedef struct Member
{
	char *name;
	char *conninfo; /* where it listens; holds no password */

	/* A term begins when the node joins or comes back, and ends when it is fenced. */
	int64 term;
	int64 ended_term;
	int64 written_off; /* the epoch of the last failover that went on without all it had */
	TimestampTz since; /* when its term began or, if it is fenced, ended */
} Member;

typedef struct Cluster
{
	char *name;
	char *link_role; /* the role as which nodes log in to each other; NULL before init_cluster */
	char *secret;	 /* the proof of membership, and the source of its password */
	int64 epoch;	 /* rises whenever membership or placement changes */
	int64 barrier;	 /* a transaction that used an earlier epoch cannot go on */
	int self;
	bool formed;	 /* init_cluster() has run here, or add_node() has finished adding this node */
	bool removed;	 /* this node has left its cluster */
	NodeSet roster;	 /* all members */
	NodeSet fenced;	 /* those of them whose term has ended */
	NodeSet nodes;	 /* the rest, and this node in any case */
	NodeSet leaving; /* those that are being drained */
	Member members[MAX_NODES];
} Cluster;

/* Where a partition belongs. */
typedef struct Target
{
	int primary;
	NodeSet nodes; /* the primary among them */
} Target;

static inline bool
targets_equal(Target a, Target b)
{
	return a.primary == b.primary && a.nodes == b.nodes;
}

typedef struct Partition
{
	int primary;
	NodeSet copies;	 /* the in-sync replicas, the primary among them */
	NodeSet written; /* those, and the ones that are syncing */
	NodeSet stale;
	int64 since; /* the epoch at which its replicas or its target last changed */
	Target target;
} Partition;

typedef struct Zone
{
	int id;
	char *name;
	int npartitions;
	Partition *partitions;
	NodeSet primaries; /* the nodes that lead some partition */
	bool everywhere;   /* every node has every partition, and is to keep it */
	int replicas;	   /* as asked for, which may be more than there are nodes */
	bool is_default;
	Oid owner;			/* InvalidOid leaves it to superusers */
	char *nodes_filter; /* NULL for all nodes */
	int scale_up;		/* in seconds, or TIMER_OFF */
	int scale_down;
} Zone;

/* Columns whose values tell a row's partition. */
typedef struct Key
{
	int ncolumns;
	KeyColumn *columns;
	Oid directory; /* the table that maps values to partitions; InvalidOid if they are hashed */
} Key;

/* A unique index without the colocation key, which a directory enforces across partitions. */
typedef struct GlobalIndex
{
	Oid index; /* of the shell */
	Oid directory;
	bool deferrable;
	bool is_ready; /* until then, writers remove its entries but add none */
	bool is_key;   /* it is among the table's keys, so its directory routes lookups */
} GlobalIndex;

typedef struct DistTable
{
	Oid relid;
	int id; /* the same on every node */
	const Zone *zone;

	/*
	 * keys[0] is the colocation key, which places the row.  Up to nplacing_keys
	 * follow the chain keys, which place its children.  The rest are those of
	 * global indexes, and only tell where a row is.
	 */
	int nkeys;
	int nplacing_keys;
	Key *keys;
	List *global_indexes; /* in the order of their creation */

	Oid parent;		/* InvalidOid unless chained */
	List *children; /* OIDs of the shells chained to this one */
	Oid top;		/* the table of which it is a subtable at any depth, or itself */
	bool is_directory;
	bool is_partitioned; /* by PARTITION BY, so its rows and leaves are its subtables' */

	/* Of its catalog row.  A snapshot that does not see it shows none of a directory's entries. */
	TransactionId row_xmin;

	/* For a directory. */
	Oid directory_of; /* the table whose rows it maps */
	Oid unique_index; /* the global index that it serves; InvalidOid for a chain key */
} DistTable;

extern const Cluster *cluster_get(void);

/* For code that ordinary tables reach too: false, and no error, without a usable catalog. */
extern bool cluster_has_peers(void);

/* Until this is set, upcalls.use_placement() comes before any lookup of a zone or table. */
extern bool placement_is_checked;

extern const Zone *zone_by_id(int id);
extern const Zone *zone_by_name(const char *name); /* or NULL */
extern List *zones_all(void);

/* These two return NULL for any other relation, and cost next to nothing then. */
extern const DistTable *dist_table(Oid relid);
extern const DistTable *dist_table_of(Relation rel);

/* The same, but also for a partitioned table, which has a layout and is no shell. */
extern const DistTable *placed_table(Oid relid);

/* These two find partitioned tables too. */
extern const DistTable *dist_table_by_id(int id);
extern const DistTable *dist_table_find(int id); /* or NULL */

/* The key that a table's directory serves; for an id of 0, its colocation key. */
extern const Key *dist_table_key(int table_id, int directory_id);

/* The shells in order of id, directories included. */
extern List *dist_tables_all(void);
extern List *zone_tables(int zone);

/* Goes by the access method, which during DDL a table may have before it is in the catalog. */
extern bool relation_is_shell(Oid relid);

/* Whether it is a shell, or a partitioned table whose subtables are. */
extern bool relation_is_distributed(Oid relid);

/* A relation and its subtables at any depth, each after its parents, as OIDs.  Takes no locks. */
extern List *with_subtables(Oid relid);

/* The shells among those. */
extern List *shells_of(Oid relid);

/* Keeps a backend's own numbers apart from those of the transaction's other backends. */
#define node_unique_id(number) ((int64) cluster_get()->self << 56 | (number))
#define node_of_unique_id(id) ((int) ((id) >> 56))

/* --- catalog_tables.c
 * The tables of sql/install/10_catalog.sql, and how to read them.
 *
 * They are written with SQL, by catalog_write().
 */

#define EXTENSION_NAME "colocate"
#define CATALOG_SCHEMA "colocate"
#define SHELL_ACCESS_METHOD "colocate"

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
	MEMBER_WRITTEN_OFF,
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

/* False while the extension is absent, or is being created or dropped. */
extern bool catalog_ready(void);

/* version_check.c says what happens while the extension has another version. */
extern char *library_version;

/* Whether the extension, which must exist, has the library's version and format.  Cached. */
extern bool versions_match(void);

/* Whether it is shared by itself, and not as a member of an extension or with another object. */
extern bool object_is_listed_as_shared(Oid classid, Oid objid);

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
	TransactionId row_xmin;
} TableRow;

/* TableRows in order of id, which is the same on every node. */
extern List *table_rows(CatalogPath path, Datum key);
extern List *table_rows_all(void);
extern List *directory_rows(int parent);

extern TableRow *table_row(int id); /* or NULL */

/* A function of the extension.  The user needs no right to its schema. */
extern Oid catalog_function(const char *name, int nargs, const Oid *types, bool missing_ok);

/* --- key_hash.c: From key values to a partition.  Stored data depends on every bit of it. */

/*
 * types gives each value's type, which may be any in the column's hash
 * operator family.  NULL stands for the columns' own types.
 */
extern uint64 key_hash(const Key *key, const Datum *values, const bool *nulls, const Oid *types);

extern int hash_partition(const Zone *zone, uint64 hash);

/* --- placement.c: Spreads a zone's partitions over nodes. */

typedef struct PlacementGoal
{
	NodeSet nodes;	 /* to spread over; at least one */
	NodeSet kept;	 /* other nodes, whose targets are left as they are */
	NodeSet sources; /* a partition without a copy on these cannot move */
	bool is_empty;	 /* there is nothing to copy, so every partition can */
} PlacementGoal;

/*
 * Targets that are as even as can be.  Those are the present ones if they
 * will do, and otherwise take the fewest new copies, and then the fewest new
 * primaries that those copies allow.
 */
extern Target *placement_plan(const Zone *zone, const PlacementGoal *goal);

/* Whether placement_plan() would return the present targets.  Much cheaper than it. */
extern bool placement_is_even(const Zone *zone, const PlacementGoal *goal);

/* --- shared_object.c: Which objects every node has. */

/* Whether an object is built in, or was created on every node under one name. */
extern bool object_is_shared(Oid classid, Oid objid);

/* --- version_check.c: Whether the loaded library fits the extension in this database. */

/* Shows the library's version.  Every release reports it at login, where other nodes look first. */
#define VERSION_SETTING "colocate.version"

#endif
