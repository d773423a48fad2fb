/*
 * upcalls.h
 *	  The calls that lead from a lower folder to a higher one.
 *
 * A folder includes only the folders below it.  Where it needs something from one above, it calls
 * through this table, which upcalls.c fills.  Request handlers, the worker's tasks and the steps
 * in hooks.c and xact.c are the other ways up.  Before adding an entry, try to move the function
 * down.
 */
#ifndef COLOCATE_UPCALLS_H
#define COLOCATE_UPCALLS_H

#include "base/util/node_set.h"

struct Identities;
struct Origin;
struct QueryDesc;
struct BucketSet;
struct RequestTrailer;
struct RowOp;

typedef struct Upcalls
{
	/* From the catalog cache */

	/* Before a statement first looks up a zone or table: pins the epoch and sees its changes. */
	void (*use_placement)(void);

	/* From links, on either end */

	/* At a transaction's first use of links, and when a link backend starts a transaction. */
	void (*publish_origin)(const struct Origin *origin);

	/* This database's, in shared memory.  Without "make" it may be NULL, but raises no error. */
	struct Identities *(*identities)(bool make);

	/* Whether a node's term is known to have ended.  Reads no catalog and raises no error. */
	bool (*term_has_ended)(int node, int64 term);

	/* Takes what a node's part of the transaction has sent by NOTIFY, at that level. */
	void (*receive_notification)(int level, const char *channel, const char *payload);

	/* From the serving of requests */

	/* Before each handler without HANDLER_ANY_EPOCH.  May refuse the request. */
	void (*admit_request)(const struct RequestTrailer *request);

	/* After each handler that ran in a transaction and succeeded. */
	void (*end_request)(void);

	/* Between transactions, but after an error only once the coordinator has rolled back. */
	void (*serve_idle)(void);

	/* From the changes that primaries report */

	/* The handler of OP_CHECK_FOREIGN_KEYS, a request that reaches the coordinator in a reply. */
	void (*queue_late_checks)(const struct RowOp *op);

	/* From the executor */

	/* In place of ExecutorStart() and its like: our steps, without other extensions' hooks. */
	void (*start_fragment)(struct QueryDesc *query, int flags);
	void (*finish_fragment)(struct QueryDesc *query);
	void (*end_fragment)(struct QueryDesc *query);

	/* From a scan of a shell */

	/* Whether it is to find nothing, since its check of a foreign key is put off. */
	bool (*skips_scan)(Oid relid);

	/* From commit, recovery and fencing */

	/* Whether the transaction has written anything here but leaves.  May err towards true. */
	bool (*wrote_sole_copy)(void);

	/* Adds the buckets of that.  Returns false if they are not known. */
	bool (*add_sole_writes)(struct BucketSet *buckets);

	/* With the other nodes that are about to commit.  What it posts to them is awaited first. */
	void (*before_remote_commit)(NodeSet nodes);

	/* Before and after recovery commits a branch whose notifications these nodes will not get. */
	void (*note_unheard_commit)(NodeSet nodes, bool done);

	/* Whether this node has been told to use etcd.  Raises no error. */
	bool (*etcd_in_use)(void);
} Upcalls;

extern const Upcalls upcalls;

#endif
