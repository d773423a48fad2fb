/*
 * changes.h
 *	  What a utility statement did to the catalog.
 */
#ifndef COLOCATE_CHANGES_H
#define COLOCATE_CHANGES_H

#include "catalog/objectaccess.h"
#include "nodes/pg_list.h"

/* Lists of ObjectAddress pointers. */
typedef struct Changes
{
	List *created; /* and not dropped again */
	List *altered; /* likewise */
	List *dropped_shared;
	List *truncated;
	MemoryContext context;
} Changes;

/* Records into "changes", or nowhere if that is NULL.  Returns the previous choice. */
extern Changes *changes_record(Changes *changes);

/* The sequences that were made for columns. */
extern List *changes_new_sequences(const Changes *changes);

/* For hooks.c. */
extern void changes_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);

#endif
