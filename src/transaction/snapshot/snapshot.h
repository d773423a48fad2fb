/*
 * snapshot.h
 *	  Snapshots that span nodes.
 *
 * Every commit has a time (protocol/timeline.c).  A *cut* is one snapshot on each node, such that
 * all of them show the commits up to one time.  cut.c ties a cut to the PostgreSQL snapshot that it
 * stands for, and local_reads.c makes that snapshot show the same.  snapshots.c chooses the time,
 * timed_snapshot.c makes a node's snapshot for it, and node_snapshot.c keeps that.  late_cut.c
 * deals with a cut that nobody foresaw, and serializable.c adds what SERIALIZABLE needs.
 */
#ifndef COLOCATE_SNAPSHOT_H
#define COLOCATE_SNAPSHOT_H

#include "executor/execdesc.h"
#include "lib/stringinfo.h"
#include "nodes/plannodes.h"
#include "utils/snapshot.h"

#include "base/util/node_set.h"
#include "transaction/commit/commit.h"

/* --- cut.c
 * One snapshot per node, together showing the commits up to one time.
 *
 * A cut stands for one of the coordinator's snapshots and lives as long as
 * that does.  Rows are written everywhere with the coordinator's command ids,
 * so a cut sees exactly the transaction's own writes that the snapshot would.
 */

typedef struct Cut Cut;

/*
 * The cut of a registered or active snapshot.  Above READ COMMITTED it shows
 * what the transaction's first statement saw, unless "latest" is set.
 */
extern Cut *cut_for(Snapshot snapshot, bool latest);

/* Whether more than one running statement uses a snapshot. */
extern bool snapshot_is_shared(Snapshot snapshot);

/* Whether a function that may run queries under it has been announced. */
extern bool snapshot_is_for_functions(Snapshot snapshot);

/* The nodes on which it has been taken; none at first. */
extern NodeSet cut_nodes(const Cut *cut);

/* Takes it on those of the nodes that can be reached.  Does nothing if it has been taken. */
extern void cut_take(Cut *cut, NodeSet nodes);

/* The same on all nodes, for whoever uses it next. */
extern void cut_ensure(Cut *cut);

/*
 * Taking a cut without a round trip of its own, for a statement that sends
 * each node one request and reads just those buckets.  cut_offer() comes before the requests, and
 * cut_confirm() before any row is used.  If that returns false, the cut has
 * been taken afresh and the requests must be repeated; it never does for a
 * single node.  cut_withdraw() undoes an offer whose results were not used.
 */
extern void cut_offer(Cut *cut, NodeSet nodes, const BucketSet *reads);
extern bool cut_confirm(Cut *cut);
extern void cut_withdraw(Cut *cut);

/*
 * Names the cut in a request to one of its nodes, and gives that node's
 * snapshot to the handler, which registers it if it keeps it.
 */
extern void cut_write(StringInfo out, Cut *cut);
extern Snapshot cut_read(StringInfo in);
extern Snapshot cut_local_snapshot(Cut *cut);

/* This node's snapshot in the cut, or the transaction's own if the cut has none here. */
extern Snapshot cut_snapshot_here(Cut *cut);

/*
 * Lets a node that is to coordinate see what the transaction sees.  If
 * "statement" is set, the snapshot that cut_adopt() returns stands for the same
 * cut as the active one here.  Otherwise it returns NULL.
 */
extern void cut_hand_over(StringInfo out, bool statement);
extern Snapshot cut_adopt(StringInfo in);

/*
 * The transaction's cut, for another session on this node.
 * cut_export() returns false if there is none.  After cut_import(NULL), the
 * transaction is refused a cut of its own, which would show another moment.
 */
extern bool cut_export(StringInfo out);
extern void cut_import(StringInfo in);

/* While this is set, new cuts ask no other node, and so must not be used on one. */
extern bool cuts_stay_local;

/* --- late_cut.c */

/* Before a query that reads distributed tables by a snapshot which another may have used. */
extern void late_cut_take(Snapshot snapshot);

/* --- timed_snapshot.c */

/* Snapshots here belong to the top transaction, and must be released before it commits. */
extern Snapshot snapshot_keep(Snapshot snapshot, CommandId command);
extern void snapshot_release(Snapshot snapshot);

/* Whether it has passed over a branch in doubt, and so must not read what that wrote. */
extern bool snapshot_is_incomplete(Snapshot snapshot);

/* --- local_reads.c */

/* Set while planning, whose estimates must not settle the snapshot that the plan will run with. */
extern bool reads_are_for_planner;

/* Whether it is a user's table or materialized view of this node, which other sessions can read. */
extern bool relation_is_ordinary(Oid relid);

#endif
