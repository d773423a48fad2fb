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

/* --- subtables.c: Keeps a table and its subtables all distributed, or all local. */

extern List *parents_of(Oid relid);

/* The tables that are distributed or made local together, locked on this node. */
extern List *lock_with_subtables(Oid relid);

/* The first distributed table that a new one is to inherit from or be a partition of, if any. */
extern Oid new_subtable_parent(Node *statement);

/* Raises an error unless the user may give this table a layout of its own, or make it local. */
extern void check_not_subtable(Oid relid, bool to_be_local);

/* Raises an error unless the table and its parents are all distributed, or all local. */
extern void check_parents(Oid relid);
extern void check_subtable_of(Oid subtable, Oid parent);

/* --- subtable_attach.c: Gives a table its parent's layout when it becomes a subtable. */

/* Gives a table and its subtables the layout of its parent, or parent-to-be. */
extern void subtable_follow(Oid relid, Oid parent);

/* Before any DDL statement, for ATTACH and DETACH PARTITION, and INHERIT. */
extern void subtables_prepare(Node *statement);

/* --- table_changes.c: Notes what statements do to tables, by whatever cascade. */

typedef enum ChangeKind
{
	CHANGE_CREATED,	  /* any relation, or a column of a shell */
	CHANGE_ALTERED,	  /* a shell, its column or its index */
	CHANGE_INHERITED, /* any relation has gained or lost a parent */
	CHANGE_REWRITTEN,
	CHANGE_DROPPED,
	CHANGE_BEGUN,	   /* an ALTER TABLE statement, of no relation in particular */
	CHANGE_FINISHING,  /* any statement has had its changes taken */
	CHANGE_UNVALIDATED /* a shell with a foreign key */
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

extern TableChange *table_change_note(ChangeKind kind, Oid relid, int attnum);

/* Whether an ALTER TABLE statement will take the changes that are noted now. */
extern bool table_changes_are_of_alter_table(void);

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

/* For hooks.c. */
extern bool foreign_keys_permit_query(List *range_table, bool raise_error);

/* For upcalls.c. */
extern bool foreign_keys_skip_scan(Oid relid);

/* The OIDs of the keys that are left to validate, by a statement's changes and first command. */
extern List *foreign_keys_postponed(List *changes, CommandId since);
extern void foreign_key_validate(Oid constraint);

/* --- table_rebuild.c: TRUNCATE, REINDEX and CLUSTER, which change leaves but no definition. */

extern bool is_rebuild(const Node *statement);

/* Before and after the stock statement, which checks the user's rights. */
extern void rebuild_begin(const Node *statement);
extern void rebuild_finish(const Node *statement);

/* After TRUNCATE.  "is_last" if its transaction ends with it. */
extern void truncate_finish(const TruncateStmt *statement, bool is_last);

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

/* The primary key, or else the first column that will do.  "doomed" columns are left out. */
extern List *default_key(Relation rel, const Zone *zone, List *doomed);

/* The setting colocate.local_tables. */
extern char *local_table_names;

/* Attribute numbers, or NIL. */
extern List *primary_key_columns(Oid relid);

/* Refers past a parent that is itself placed by the columns referred to. */
extern void layout_shorten_chain(Layout *layout);

/* The same columns by name.  One that the subtable lacks has the number 0. */
extern Layout layout_for_subtable(Layout layout, Oid from, Oid subtable);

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

/* After SET LOGGED, a table is as one that has just been created. */
extern void logged_table_finish(const AlterTableStmt *statement);

/* --- table_store.c */

/* The same, but it colocates the table by hash if the parent's rows do not allow the chain. */
extern void table_store_by_inferred_chain(Oid relid, Layout layout);

/* For each table, "rows" has its own if its leaves no longer have them, and otherwise NULL. */
extern void tables_store_again(List *relids, List *rows);

/* The same as table_store() for a table and all its subtables. */
extern void table_store_with_subtables(Oid relid, Layout layout);

/* Colocates a chained table by the hash of its key, and says so. */
extern void table_unchain(Oid relid);

/* Makes a table and its subtables, to which none is chained, ordinary tables on this node. */
extern void table_store_locally(Oid relid);

#endif
