/*
 * key_column.h
 *	  The columns of a key, and which types they may have.
 */
#ifndef COLOCATE_KEY_COLUMN_H
#define COLOCATE_KEY_COLUMN_H

#include "access/attnum.h"
#include "fmgr.h"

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

#endif
