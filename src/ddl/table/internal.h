/*
 * internal.h
 *	  What the files of table/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_TABLE_INTERNAL_H
#define COLOCATE_TABLE_INTERNAL_H

#include "access/attnum.h"
#include "catalog/objectaccess.h"
#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "nodes/plannodes.h"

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

#endif
