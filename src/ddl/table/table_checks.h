/*
 * table_checks.h
 *	  What a table must be like to be distributed, and to stay so.
 */
#ifndef COLOCATE_TABLE_CHECKS_H
#define COLOCATE_TABLE_CHECKS_H

#include "catalog/pg_attribute.h"

#include "ddl/table/table_layout.h"

/* An objection is a sentence, or NULL if there is none. */
extern const char *key_column_objection(Form_pg_attribute column);
extern const char *chain_column_objection(Oid child, AttrNumber attnum, Oid parent,
										  AttrNumber parent_attnum);

/* The type in which a directory stores, without conversion, the keys of parent and children. */
extern Oid chain_entry_type(Oid type);

/* The operator by which two rows conflict in a column of a unique or exclusion index. */
extern Oid conflict_operator(Relation index, int column);

/* A key column in which conflicting rows can differ, and so be in two partitions; or 0. */
extern AttrNumber key_column_missed_by(Relation index, const Layout *layout);

extern void check_table(Relation rel);
extern void check_key(Relation rel, List *key);

/* Checks the key, the parent, and that each partition can enforce exclusion constraints. */
extern void check_layout(Relation rel, const Layout *layout);

#endif
