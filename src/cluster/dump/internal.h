/*
 * internal.h
 *	  What dumps carry, restoring them, and restore points.  No other folder calls this one.
 *
 * pg_dump is unchanged, and takes a shell for an ordinary table.  labels.c keeps all else that it
 * must carry in security labels.  restore.c sees the statements of a dump, and gives the labels to
 * label_apply.c, or a dump without any to ordinary_dump.c.  exported_cut.c and restore_point.c each
 * make one of PostgreSQL's means of backup cover all nodes.
 */
#ifndef COLOCATE_DUMP_INTERNAL_H
#define COLOCATE_DUMP_INTERNAL_H

#include "catalog/objectaccess.h"
#include "nodes/parsenodes.h"

#include "base/util/utility_call.h"

/* --- exported_cut.c: Makes an exported snapshot cover every node, as a parallel pg_dump needs. */

/* Removes the file of the cut that this transaction has exported, if any. */
extern void exported_cut_remove(void);

/* For hooks.c. */
extern void exported_cut_utility(UtilityCall *call);
extern void exported_cut_watch_function(Oid function);

/* --- labels.c
 * Security labels, in which pg_dump carries zones, keys, chains and routes.
 *
 * A label is a JSON object with any of these members:
 *
 *   zones          the options of some zones
 *   default_zone   the name of one of them
 *   zone, by       the labelled table's zone and key
 *   chains         each with a child and its key, and a parent and its columns
 *   routes         each with a function, a table and arguments
 *
 * A chain or a route is in the labels of both its ends.  Whichever is restored
 * second makes it, so the order of a dump does not matter.
 */

#define LABEL_PROVIDER "colocate"

/* Has this node's labels brought up to date at the commit.  The DDL lock does so by itself. */
extern void labels_outdate(void);
extern void labels_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);

/* Rewrites this node's labels if the transaction has outdated them. */
extern void labels_refresh(void);
extern void labels_reset(void);

/* --- label_apply.c: Does what a SECURITY LABEL of ours describes. */

extern void label_apply(const SecLabelStmt *statement);

/* --- ordinary_dump.c: Restores the dump of an ordinary database under colocate.default_zone. */

/* Runs one of its statements, which may take two attempts. */
extern void ordinary_dump_run(UtilityCall *call);

/* --- restore.c: The hook that lets the statements of a dump work in a cluster. */

/* For hooks.c. */
extern void restore_utility(UtilityCall *call);

/* --- restore_point.c
 * One named point in the WAL of every node, all showing the same transactions.
 */

/* Holds back the commit of a transaction that has written while a restore point is being made. */
extern void restore_point_await(void);

#endif
