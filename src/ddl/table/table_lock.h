/*
 * table_lock.h
 *	  Locking a table on every node for DDL, without deadlocking with its users.
 */
#ifndef COLOCATE_TABLE_LOCK_H
#define COLOCATE_TABLE_LOCK_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* Takes the lock that a statement is about to, on the distributed tables among its objects. */
extern void lock_tables_ahead(Node *statement, List *objects);

/* The same for distributed tables, by OID.  It may give up, so the caller still locks them. */
extern void lock_tables_giving_way(List *tables, LOCKMODE mode);

#endif
