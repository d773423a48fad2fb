/*
 * catalog_cache.h
 *	  This backend's picture of the cluster, its zones and its tables.
 *
 * What these functions return is read-only and stays valid to the end of the
 * transaction, even if the catalog changes meanwhile.  Two calls may return
 * different copies, so compare ids rather than pointers.  A change of the
 * catalog invalidates every cached plan.
 */
#ifndef COLOCATE_CATALOG_CACHE_H
#define COLOCATE_CATALOG_CACHE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "base/catalog/key_column.h"
#include "base/util/node_set.h"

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
	bool is_key; /* it is among the table's keys, so its directory routes lookups */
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
	List *children; /* OIDs of the tables chained to this one */
	bool is_directory;

	/* Last wrote its catalog row.  Older snapshots show none of a directory's entries. */
	TransactionId made_by;

	/* For a directory. */
	Oid directory_of; /* the table whose rows it maps */
	Oid unique_index; /* the global index that it serves; InvalidOid for a chain key */
} DistTable;

extern void catalog_init(void);

extern const Cluster *cluster_get(void);

/* Until this is set, upcalls.use_placement() comes before any lookup of a zone or table. */
extern bool placement_is_checked;

extern const Zone *zone_by_id(int id);
extern const Zone *zone_by_name(const char *name); /* or NULL */
extern List *zones_all(void);

/* These two return NULL for any other relation, and cost next to nothing then. */
extern const DistTable *dist_table(Oid relid);
extern const DistTable *dist_table_of(Relation rel);

extern const DistTable *dist_table_by_id(int id);
extern const DistTable *dist_table_find(int id); /* or NULL */

/* The key that a table's directory serves; for an id of 0, its colocation key. */
extern const Key *dist_table_key(int table_id, int directory_id);

/* In order of id, directories included. */
extern List *dist_tables_all(void);
extern List *zone_tables(int zone);

/* Goes by the access method, which during DDL a table may have before it is in the catalog. */
extern bool relation_is_shell(Oid relid);

/* Keeps a backend's own numbers apart from those of the transaction's other backends. */
#define node_unique_id(number) ((int64) cluster_get()->self << 56 | (number))
#define node_of_unique_id(id) ((int) ((id) >> 56))

#endif
