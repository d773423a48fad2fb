/*
 * pruner.h
 *	  From conditions on keys to the partitions that can hold matching rows.
 */
#ifndef COLOCATE_PRUNER_H
#define COLOCATE_PRUNER_H

#include "nodes/execnodes.h"

#include "storage/directory/directory.h"

/*
 * A restriction says that one key of a table equals one of some alternatives.
 * An alternative is a list with an entry per key column: an expression, or a
 * list of one array expression for any of its elements.  It is all lists and
 * expressions so that PostgreSQL's tree walkers can process it.
 */
extern List *restriction_make(const DistTable *table, int key, List *alternatives);

typedef struct Pruner Pruner;

/* A value of one of a table's keys. */
typedef struct TableKeyValue
{
	const DistTable *table;
	const Key *key;
	KeyValue value;
} TableKeyValue;

extern Pruner *pruner_create(List *restrictions, PlanState *parent);

extern bool pruner_uses_directory(const Pruner *pruner);

/*
 * The partitions that all restrictions allow.  Directories are read as of the cut,
 * or the latest.  A value that raises an error rules nothing out: the error is
 * left to the first row that is compared with it.
 */
extern Bitmapset *pruner_select(Pruner *pruner, const Zone *zone, Cut *cut);

/* The value of a pruner that has just one, or NULL if that raises an error. */
extern TableKeyValue *pruner_only_value(Pruner *pruner);

#endif
