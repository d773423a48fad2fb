/*
 * table_changes.h
 *	  Notes what statements do to tables, by whatever cascade.
 */
#ifndef COLOCATE_TABLE_CHANGES_H
#define COLOCATE_TABLE_CHANGES_H

#include "access/attnum.h"
#include "catalog/objectaccess.h"
#include "nodes/pg_list.h"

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

#endif
