/*
 * members.h
 *	  Adding and removing nodes, and writing where replicas are.
 *
 * A server becomes a cluster of one, or gets the credentials of another cluster, in enlist.c.
 * add_node.c checks it over a plain connection (connection.c), and gives it the catalog
 * (catalog_copy.c).  removal.c begins and ends a removal.  placement_write.c is how removals,
 * failovers and moves change colocate.replica, and operator.c has the checks with which an
 * operator's commands begin.
 */
#ifndef COLOCATE_MEMBERS_H
#define COLOCATE_MEMBERS_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"

/* --- catalog_copy.c: Gives this node's catalog to one that joins or catches up. */

/* The rows of a table of the catalog, as the text of an array. */
extern const char *catalog_rows(const char *table);

/* Makes a node's members those that catalog_rows() has given. */
extern void members_write(int node, const char *rows);

extern void copy_formation(int node);

/* With placement, leaves and routes.  The node has the shells, and lists none of them yet. */
extern void copy_zones_and_tables(int node);

/* --- connection.c: Plain SQL on a server that need not be a member, with interruptible waits. */

typedef struct Connection Connection;

/*
 * The database defaults to one of this database's name.  "node" is the name
 * that errors give the server.  The connection closes with the current memory
 * context at the latest.
 */
extern Connection *connection_open(const char *node, const char *conninfo);

/*
 * Runs a statement, or several if there are no arguments.  Returns the last
 * one's CommandRows, or raises the server's error.
 */
extern List *connection_run(Connection *connection, const char *sql, int nargs,
							const char *const *args);

extern void connection_close(Connection *connection);

/* --- enlist.c: A server's name, address and credentials as a member of a cluster. */

extern void check_cluster_name(const char *name);

/* --- operator.c: The first steps of the commands with which an operator runs the cluster. */

/*
 * For a command that waits for other transactions.  Refuses all but a superuser, any null argument,
 * and a transaction whose locks or pinned epoch those could be waiting for in turn.
 */
extern void operator_begin(FunctionCallInfo fcinfo, const char *command);

/* The member that the first argument names. */
extern int operator_node(FunctionCallInfo fcinfo);

/* --- placement_write.c
 * Transactions that change where replicas are, on the nodes that are not fenced.
 */

/* New replicas for some partitions. */
typedef struct ReplicaChanges
{
	StringInfoData rows;
} ReplicaChanges;

/* Whether this node is the one whose background processes do failovers, rejoins and moves. */
extern bool leads_placement(void);

/* Takes the DDL lock if it is free, and fails naming a node that is down. */
extern bool placement_begin(void);

extern ReplicaChanges *replica_changes_create(void);
extern void replica_changes_add(ReplicaChanges *changes, const Zone *zone, int number,
								const Partition *partition);

/* Raises the epoch too. */
extern void replica_changes_write(const ReplicaChanges *changes);

/* The three above, for one partition. */
extern void replicas_write(const Zone *zone, int number, const Partition *partition);

extern void epoch_raise(NodeSet nodes);

/* --- removal.c: The first and the last step in removing a node.  Moves drain it in between. */

/*
 * Refuses to go on without a node that has the last current replica of a partition
 * with tables.  "way_out" is the hint.
 */
extern void refuse_to_lose_rows(int node, const char *way_out);

/* Whether refuse_to_lose_rows() would let it go. */
extern bool can_do_without(int node);

/* These two come after placement_begin(). */
extern void removal_begin(int node, bool force);

/* Drops a member that has been drained.  Returns whether there was one. */
extern bool removal_step(void);

/* Whether there is such a member. */
extern bool removal_is_due(void);

/* Builds directories anew after a loss of rows.  Entries are not lost with their rows. */
extern void refill_directories(const Zone *zone);

#endif
