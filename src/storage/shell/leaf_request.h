/*
 * leaf_request.h
 *	  Upkeep of a table's leaves on several nodes, in the user's transaction.
 */
#ifndef COLOCATE_LEAF_REQUEST_H
#define COLOCATE_LEAF_REQUEST_H

#include "storage/lockdefs.h"

#include "base/catalog/catalog_cache.h"
#include "network/link/request.h"

extern void leaf_request_init(void);

/* Sends the same request to several nodes, after all pending writes, and waits for them. */
extern void upkeep_request(NodeSet nodes, RequestKind kind, StringInfo body);

/* Locks the shell on every node, which waits for the sessions that they coordinate too. */
extern void table_lock_everywhere(const DistTable *table, LOCKMODE lock);
extern void table_lock_on(NodeSet nodes, const DistTable *table, LOCKMODE lock);

/*
 * Runs leaves_reconcile().  First, the columns from "first_new_column" on get
 * this node's missing values, unless that is InvalidAttrNumber.
 */
extern void leaves_reconcile_on(NodeSet nodes, const DistTable *table, AttrNumber first_new_column);

extern void leaves_drop_everywhere(const DistTable *table);
extern void leaves_truncate_everywhere(const DistTable *table);

/* "index" is one of the shell's. */
extern void leaves_reindex_everywhere(const DistTable *table, Oid index);
extern void leaves_cluster_everywhere(const DistTable *table, Oid index);

#endif
