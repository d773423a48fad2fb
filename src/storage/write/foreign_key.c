/*
 * foreign_key.c
 *	  A foreign key between distributed tables, and how it relates to their placement.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "storage/write/write.h"

bool
foreign_key_get(Oid constraint, ForeignKey *key)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	key->child = dist_table(form->conrelid);
	key->parent = dist_table(form->confrelid);
	key->match_full = form->confmatchtype != FKCONSTR_MATCH_SIMPLE;
	key->validated = form->convalidated;
	key->deferrable = form->condeferrable;
	DeconstructFkConstraintRow(tuple, &key->ncolumns, key->child_columns, key->parent_columns,
							   key->operators, NULL, NULL, &key->ncleared, key->cleared);
	ReleaseSysCache(tuple);

	if (key->ncleared == 0)
	{
		key->ncleared = key->ncolumns;
		memcpy(key->cleared, key->child_columns, sizeof(key->cleared));
	}
	return key->child != NULL && key->parent != NULL;
}

int
foreign_key_place(const ForeignKey *key, AttrNumber parent_column)
{
	for (int i = 0; i < key->ncolumns; i++)
		if (key->parent_columns[i] == parent_column)
			return i;
	return -1;
}

static bool
equates(const ForeignKey *key, const Key *child, const Key *parent)
{
	if (child->directory != parent->directory || child->ncolumns != parent->ncolumns)
		return false;
	for (int i = 0; i < child->ncolumns; i++)
	{
		const KeyColumn *left = &child->columns[i];
		const KeyColumn *right = &parent->columns[i];
		int place = foreign_key_place(key, right->attnum);

		if (place < 0 || key->child_columns[place] != left->attnum ||
			left->hash_family != right->hash_family || left->collation != right->collation)
			return false;
	}
	return true;
}

bool
foreign_key_is_colocated(const ForeignKey *key)
{
	if (key->child->zone->id != key->parent->zone->id)
		return false;
	for (int i = 0; i < key->parent->nkeys; i++)
		if (equates(key, &key->child->keys[0], &key->parent->keys[i]))
			return true;
	return key->child->zone->npartitions == 1;
}

static bool
has_trigger_of_side(Relation table, int side)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		if (RI_FKey_trigger_type(table->trigdesc->triggers[i].tgfoid) == side)
			return true;
	return false;
}

bool
has_foreign_key(Relation table)
{
	return has_trigger_of_side(table, RI_TRIGGER_FK);
}

bool
is_referenced(Relation table)
{
	return has_trigger_of_side(table, RI_TRIGGER_PK);
}
