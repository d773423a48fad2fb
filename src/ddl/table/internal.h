/*
 * internal.h
 *	  What the files of table/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_TABLE_INTERNAL_H
#define COLOCATE_TABLE_INTERNAL_H

#include "catalog/objectaccess.h"

#include "ddl/table/table.h"

/* --- layout_conflicts.c: Gets a key or a chain that colocate chose out of the way of DDL. */

/* Called before any DDL statement. */
extern void resolve_layout_conflicts(Node *statement);

/* --- table_changes.c: Notes what statements do to tables, by whatever cascade. */

typedef enum ChangeKind
{
	CHANGE_CREATED, /* any relation, or a column of a shell */
	CHANGE_ALTERED, /* a shell, its column or its index */
	CHANGE_REWRITTEN,
	CHANGE_DROPPED
} ChangeKind;

typedef struct TableChange
{
	ChangeKind kind;
	Oid relid;
	AttrNumber attnum; /* 0 for the whole relation */
	Oid old_type;	   /* of an altered column */
	Oid old_collation;
	SubTransactionId subtransaction;
} TableChange;

/* Marks the start of a statement. */
extern int table_changes_mark(void);

/* The TableChanges since then, less those that nested statements have taken. */
extern List *table_changes_take(int mark);

extern void table_changes_abort(SubTransactionId id);
extern void table_changes_reset(void);

/* For hooks.c. */
extern void table_changes_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid,
										void *arg);
extern void table_changes_check_query(List *range_table);

/* --- table_foreign_keys.c
 * Puts off the validation of foreign keys until ALTER TABLE has reached the leaves.
 */

typedef struct PostponedKeys PostponedKeys;

/* NULL unless the statement changes the columns of a shell.  Points *statement at a copy. */
extern PostponedKeys *foreign_keys_postpone(PlannedStmt **statement);

/* After the stock statement: marks the keys as valid, as they will be on the other nodes. */
extern void foreign_keys_restore(const PostponedKeys *postponed);

/* Validates those that the statement made or remade. */
extern void foreign_keys_validate(const PostponedKeys *postponed, bool rewritten);

/* --- table_rebuild.c: TRUNCATE, REINDEX and CLUSTER, which change leaves but no definition. */

extern bool is_rebuild(const Node *statement);

/* Before and after the stock statement, which checks the user's rights. */
extern void rebuild_begin(const Node *statement);
extern void rebuild_finish(const Node *statement);

/*
 * New storage makes good an index whose concurrent build failed, but only where
 * the shell gets it.  These note such indexes, and have the other nodes follow.
 */
extern List *invalid_indexes_note(const Node *statement);
extern void invalid_indexes_follow(List *indexes);

/* --- directory_ddl.c */

extern void directory_ddl_init(void);

/* The id of the directory for some columns of a parent, created and filled if need be. */
extern int directory_ensure(const DistTable *parent, List *columns);

extern void directories_drop_of(const DistTable *parent);
extern void directories_drop_unused(void);

/* Gives nodes that have the parent an empty directory. */
extern void directory_create_on(NodeSet nodes, const TableRow *row);

/* Makes an index's directory anew, if it needs one. */
extern void global_index_rebuild(Oid relid, Oid index);

/* --- table_layout.c */

extern void table_layout_init(void);

/* Attribute numbers, or NIL. */
extern List *primary_key_columns(Oid relid);

/* Refers past a parent that is itself placed by the columns referred to. */
extern void layout_shorten_chain(Layout *layout);

/* The table and all that are chained to it, each after its parent, as OIDs. */
extern List *table_family(Oid relid);

/* Where the origin is unknown, these say whether colocate would have chosen the same. */
extern bool key_is_chosen(const DistTable *table);
extern bool chain_is_inferred(const DistTable *table);

/* The OIDs of the tables that are chained to this one by inference. */
extern List *inferred_children(Oid relid);

/* --- table_checks.c */

/* The type in which a directory stores, without conversion, the keys of parent and children. */
extern Oid chain_entry_type(Oid type);

/* The operator by which two rows conflict in a column of a unique or exclusion index. */
extern Oid conflict_operator(Relation index, int column);

/* A key column in which conflicting rows can differ, and so be in two partitions; or 0. */
extern AttrNumber key_column_missed_by(Relation index, const Layout *layout);

extern void check_key(Relation rel, List *key);

/* --- table_create.c */

typedef struct NewTable NewTable;

/* NULL for another statement, or a table that stays local.  May point *statement at a copy. */
extern NewTable *new_table_begin(PlannedStmt **statement);

/* "changes" are the TableChanges of the stock statement. */
extern void new_table_finish(const NewTable *table, List *changes);

/* --- table_lock.c */

/* The same for distributed tables, by OID.  Does nothing where nobody could be in the way. */
extern void lock_tables_giving_way(List *tables, LOCKMODE mode);

/* --- table_store.c */

/* The same, but it colocates the table by hash if the parent's rows do not allow the chain. */
extern void table_store_by_inferred_chain(Oid relid, Layout layout);

/* Colocates a chained table by the hash of its key, and says so. */
extern void table_unchain(Oid relid);

/* Gathers the rows of a table without children in an ordinary table on this node. */
extern void table_store_locally(const DistTable *table);

#endif
