/*
 * table.h
 *	  Distributing tables, and what DDL means for their leaves.
 *
 * distribute.c chooses a table's layout, table_checks.c says whether the table can have it, and
 * table_store.c puts the rows there.  For any other DDL, table_ddl.c learns from table_changes.c
 * what the statement did to shells, and does the same to their leaves and directories.
 */
#ifndef COLOCATE_TABLE_H
#define COLOCATE_TABLE_H

#include "catalog/pg_attribute.h"
#include "nodes/pg_list.h"
#include "nodes/plannodes.h"
#include "storage/lockdefs.h"
#include "tcop/utility.h"
#include "utils/tuplestore.h"

#include "base/catalog/catalog.h"

/* --- directory_ddl.c: Creates and drops the directories of chains and of global indexes. */

/* Makes and fills the directories that a table's indexes lack, and forgets those that are gone. */
extern void global_indexes_reconcile(Oid relid);

extern bool index_is_global(Oid relid, Oid index);

/* Gives an index that is not ready an empty directory, and holds up no writer.  Needs the DDL lock.
 */
extern void global_index_begin(Oid relid, Oid index);

/* --- table_layout.c: A table's layout, which is its zone, key and parent, and who chose it. */

typedef struct Layout
{
	const Zone *zone;
	List *key;	/* attribute numbers */
	Oid parent; /* InvalidOid if the key is hashed */
	List *parent_key;
} Layout;

/* Whether the user named a key or a parent, or colocate chose it.  These numbers are stored. */
typedef enum ChoiceOrigin
{
	ORIGIN_UNKNOWN = 0, /* the table or its dump is from release 0.1.0 */
	ORIGIN_NAMED = 1,
	ORIGIN_CHOSEN = 2
} ChoiceOrigin;

typedef struct LayoutOrigin
{
	ChoiceOrigin key;
	ChoiceOrigin parent; /* means nothing unless the table is chained */
} LayoutOrigin;

/* The setting colocate.default_zone. */
extern char *default_zone_name;

extern Layout layout_of(const DistTable *table);

/* The OIDs of the tables that are chained to it, partitioned ones included. */
extern List *chained_tables(Oid relid);

/* Raises an error unless the user may say where this table's rows go. */
extern void check_table_owner(Oid relid);

/* By the table's id. */
extern LayoutOrigin layout_origin(int id);

/* The caller holds the DDL lock. */
extern void layout_origin_write(int id, LayoutOrigin origin);

/* For labels.  ORIGIN_UNKNOWN has no name, and stands for NULL or any other. */
extern const char *origin_name(ChoiceOrigin origin);
extern ChoiceOrigin origin_named(const char *name);

/* --- distribute.c
 * Chooses a table's layout from what the user asked for, and distributes the table by it.
 *
 * The caller holds the DDL lock.
 */

/* What is left out is NULL, NIL or false. */
typedef struct TableOptions
{
	char *zone;
	List *key;	  /* column names, as C strings */
	char *parent; /* "table" or "table(column, ...)" */
	bool by_hash;
	char *storage_profile;
	List *doomed; /* attribute numbers: choose the default key anew, without these */
} TableOptions;

/* What the options leave open stays as it is, or for a local table gets its default. */
extern Layout layout_choose(Relation rel, const TableOptions *options);

/* Distributes a local table, or lays a distributed one out anew. */
extern void table_distribute(Oid relid, const TableOptions *options);

extern PGDLLEXPORT Datum colocate_undistribute(PG_FUNCTION_ARGS);

/* --- table_checks.c: What a table must be like to be distributed, and to stay so. */

/* An objection is a sentence, or NULL if there is none. */
extern const char *key_column_objection(Form_pg_attribute column);
extern const char *chain_column_objection(Oid child, AttrNumber attnum, Oid parent,
										  AttrNumber parent_attnum);

extern void check_table(Relation rel);

/* Checks the key, the parent, and that each partition can enforce exclusion constraints. */
extern void check_layout(Relation rel, const Layout *layout);

/* --- table_create.c: CREATE TABLE and CREATE TABLE AS, for tables that are to be distributed. */

/* Whether the statement creates a table that may have to be distributed. */
extern bool new_table_is_wanted(Node *statement);

/* If the work is refused with 0A000, the hint also tells how to keep this table local. */
extern void run_or_offer_local(void (*work)(void *), void *arg, const char *table);

/* --- table_ddl.c
 * What a utility statement means for distributed tables and their leaves.
 *
 * The utility hook brackets every statement with these calls, whether or not
 * the statement is propagated to other nodes:
 *
 * coordinator:  before, the stock statement, after, the other nodes run it, finish
 * other nodes:  before, the stock statement, after
 *
 * They find out by themselves which shells the statement changed or dropped,
 * by whatever cascade, and bring the catalog and the leaves of every node in
 * line.  So nobody else calls leaves_reconcile().
 *
 * Not to be propagated to other nodes: CREATE TABLE [AS], since finish shares the
 * table if it is to be distributed; and TRUNCATE, REINDEX and CLUSTER, which
 * reach every node's leaves from here.
 */

typedef struct TableDdl TableDdl;

/*
 * Refuses what a distributed table cannot do.  Takes the colocate.* options
 * off CREATE TABLE [AS], by pointing *statement at a copy.  Returns NULL if
 * there is nothing to do, which the other two accept.
 */
extern TableDdl *table_ddl_before(PlannedStmt **statement, ProcessUtilityContext context);

/* Checks the outcome, while the other nodes still have the tables as they were. */
extern void table_ddl_after(TableDdl *ddl);

/* Distributes a new table, mends leaves, and stores the rows of a rewritten table again. */
extern void table_ddl_finish(TableDdl *ddl);

/* --- table_lock.c: Locking a table on every node for DDL, without deadlocking with its users. */

/* Takes the lock that a statement is about to, on the distributed tables among its objects. */
extern void lock_tables_ahead(Node *statement, List *objects);

/* The same for distributed tables, by OID.  Does nothing where nobody could be in the way. */
extern void lock_tables_giving_way(List *tables, LOCKMODE mode);

/* --- table_store.c
 * Puts a table's rows where its layout says.
 *
 * The caller holds the DDL lock.
 */

/* Stores a table afresh, and those that are chained to it. */
extern void table_store(Oid relid, Layout layout);

/* Stores the rows of a table and its descendants afresh, with their directories, without DDL. */
extern void table_refill(Oid relid);

/* Gives a joining node, which has the shells, the tables' catalog rows and its leaves. */
extern void tables_announce(int node);

#endif
