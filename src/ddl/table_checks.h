/*
 * table_checks.h
 *	  What a table must be like to be distributed, and to stay so.
 */
#ifndef COLOCATE_TABLE_CHECKS_H
#define COLOCATE_TABLE_CHECKS_H

#include "catalog/pg_attribute.h"

#include "ddl/table_layout.h"

/* An objection is a sentence, or NULL if there is none. */
extern const char *table_objection(Relation rel);
extern const char *key_column_objection(Form_pg_attribute column);
extern const char *chain_column_objection(Oid child, AttrNumber attnum, Oid parent,
										  AttrNumber parent_attnum);

/* The type in which a directory stores, without conversion, the keys of parent and children. */
extern Oid chain_entry_type(Oid type);

extern void check_table(Relation rel);
extern void check_key(Relation rel, List *key);

/* Checks the key, the parent, and that each partition can enforce the table's constraints. */
extern void check_layout(Relation rel, const Layout *layout);

#endif
