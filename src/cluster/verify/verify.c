/*
 * verify.c
 *	  colocate.verify(), which looks for what must never be true of a cluster.
 *
 * Each table, and each chain, is read under a cut of its own and under a lock
 * that keeps DDL away.  So writers neither wait nor cause false alarms, and no
 * snapshot or lock is held for the whole run.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "cluster/verify/internal.h"
#include "storage/directory/directory.h"
#include "network/link/link.h"
#include "query/maintenance/maintenance.h"
#include "storage/shell/shell.h"

PG_FUNCTION_INFO_V1(colocate_verify);

/* A node may also be there and refuse, as it does when its epoch is another. */
static NodeSet
find_answering_nodes(Verification *verification)
{
	const Cluster *cluster = cluster_get();
	NodeSet reachable = nodes_reachable(cluster->nodes);
	NodeSet answering = NODE_SET(cluster->self);

	foreach_node_id (node, cluster->nodes & ~answering)
	{
		Fault fault = {FAULT_UNREACHABLE_NODE, node, NULL, NO_PARTITION, "it cannot be reached"};

		if (!node_set_has(reachable, node))
			report_fault(verification, fault);
		else if (request_try_wait(request_send(node, REQUEST_PING, EFFECT_READS, NULL)) != NULL)
			answering |= NODE_SET(node);
		else
		{
			fault.detail = "it refuses requests; its log says why";
			report_fault(verification, fault);
		}
	}
	return answering;
}

static void
serve_ping(StringInfo body, StringInfo reply)
{
}

/* The cut lives as long as the snapshot, which the caller pops. */
static Cut *
push_fresh_cut(const Verification *verification)
{
	Cut *cut;

	PushActiveSnapshot(GetLatestSnapshot());
	cut = cut_for(GetActiveSnapshot(), true);
	cut_take(cut, verification->nodes);
	return cut;
}

/* Returns whether all of it can be read.  verify_catalogs() reports one that some node lacks. */
static bool
verify_table(Verification *verification, int table_id)
{
	const DistTable *table = maintenance_lock(table_id, verification->nodes, AccessShareLock, 0);
	bool readable;

	if (table == NULL)
		return false;
	readable = verify_leaves(verification, table, push_fresh_cut(verification));
	PopActiveSnapshot();
	maintenance_unlock(table_id, verification->nodes, AccessShareLock);
	return readable;
}

/* With part of a chain unread, every key in the rest would seem at fault. */
static void
verify_directory(Verification *verification, const DistTable *directory, const Bitmapset *readable)
{
	List *tables = lappend(chain_members(directory), unconstify(DistTable *, directory));
	List *locked = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		const DistTable *table = lfirst(cell);

		if (!bms_is_member(table->id, readable) ||
			maintenance_lock(table->id, verification->nodes, AccessShareLock, 0) == NULL)
			break;
		locked = lappend_int(locked, table->id);
	}

	/* While the locks were awaited, a child may have come or gone. */
	if (list_length(locked) == list_length(tables) &&
		list_length(chain_members(directory)) + 1 == list_length(tables))
	{
		Cut *cut = push_fresh_cut(verification);

		if (OidIsValid(directory->unique_index))
			verify_global_index(verification, dist_table_by_id(directory->id));
		else
			verify_chain(verification, dist_table_by_id(directory->id), cut);
		PopActiveSnapshot();
	}
	foreach (cell, locked)
		maintenance_unlock(lfirst_int(cell), verification->nodes, AccessShareLock);
}

static void
verify_data(Verification *verification)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate verify", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = CurrentMemoryContext;
	List *tables = dist_tables_all();
	Bitmapset *readable = NULL;
	ListCell *cell;

	foreach (cell, tables)
	{
		const DistTable *table = lfirst(cell);
		bool whole;

		MemoryContextSwitchTo(scratch);
		whole = verify_table(verification, table->id);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (whole)
			readable = bms_add_member(readable, table->id);
	}

	foreach (cell, tables)
	{
		if (!((DistTable *) lfirst(cell))->is_directory)
			continue;
		MemoryContextSwitchTo(scratch);
		verify_directory(verification, lfirst(cell), readable);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

Datum
colocate_verify(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Verification verification;

	InitMaterializedSRF(fcinfo, 0);
	verification.rows = result->setResult;
	verification.desc = result->setDesc;

	writes_flush();
	verification.nodes = find_answering_nodes(&verification);
	verify_catalogs(&verification);
	verify_data(&verification);
	return (Datum) 0;
}

void
verify_init(void)
{
	request_register_special(REQUEST_PING, serve_ping, HANDLER_NO_ROWS);
	request_register(REQUEST_DESCRIBE_CATALOG, serve_describe_catalog);
	request_register(REQUEST_CHECK_LEAVES, serve_check_leaves);
	request_register(REQUEST_READ_KEYS, serve_read_keys);
}
