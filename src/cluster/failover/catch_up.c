/*
 * catch_up.c
 *	  Gives a node that is being taken back the DDL that it has missed.
 *
 * Most have missed none, which one request shows.  The others get all that a joining
 * node gets, and keep what they have of it already (renew/renew.c).
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/pg_index.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "cluster/failover/internal.h"
#include "cluster/members/members.h"
#include "ddl/renew/renew.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"

/* All DDL and all moves wait meanwhile, so a session that is in the way only puts it off. */
#define CATCH_UP_LOCK_TIMEOUT "10s"

#define FIRST_BACKOFF_MS 2000
#define LONGEST_BACKOFF_MS 60000

typedef struct Backoff
{
	int length_ms;
	Moment end;
} Backoff;

static Backoff backoffs[MAX_NODES];

static uint64
hash_text(const char *text)
{
	return text ? hash_bytes_extended((const unsigned char *) text, strlen(text), 0) : 0;
}

/* Roles and databases are left out, since they have a life outside this database. */
static uint64
hash_definitions(void)
{
	uint64 hash = hash_text(catalog_rows("counter"));
	List *objects = shared_objects_in_order();
	SavedMode state = definition_mode_enter();
	ListCell *cell;

	foreach (cell, objects)
	{
		const ObjectAddress *object = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (object_equal(object_whole(object), object) && !IsSharedRelation(object->classId))
			hash += hash_text(definition_digest(object));
	}
	definition_mode_leave(state);
	return hash;
}

/*
 * A number that is equal on two nodes if they have had the same DDL.  It is the schema's stamp plus
 * those of the materialized views and the invalid indexes, since the later phases of a concurrent
 * index build leave no stamp.
 */
static uint64
schema_state(void)
{
	Relation indexes = table_open(IndexRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(indexes, InvalidOid, false, NULL, 0, NULL);
	uint64 state = schema_stamp();
	HeapTuple row;

	/* There is no stamp if no DDL has run since the update to version 0.2.0. */
	if (state == 0)
		state = hash_definitions();
	state += refresh_stamps_sum();
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_index index = (Form_pg_index) GETSTRUCT(row);
		const char *name = index->indisvalid ? NULL : get_rel_name(index->indexrelid);

		if (name != NULL && relation_is_shell(index->indrelid))
			state += hash_text(name);
	}
	systable_endscan(scan);
	table_close(indexes, AccessShareLock);
	return state;
}

/* Drops the leaves of the partitions that were placed elsewhere while this node was fenced. */
static void
drop_unlisted_leaves(const DistTable *table)
{
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
	{
		int number = leaf_partition(lfirst_oid(cell));
		const Partition *partition = &table->zone->partitions[number];

		if (!node_set_has(partition->written | partition->stale, cluster_get()->self))
			leaf_drop(table, number);
	}
}

static void
serve_compare_schema(StringInfo body, StringInfo reply)
{
	bool is_current = (uint64) pq_getmsgint64(body) == schema_state();
	ListCell *cell;

	pq_sendbyte(reply, is_current);
	foreach (cell, is_current ? dist_tables_all() : NIL)
		drop_unlisted_leaves(lfirst(cell));
}

/* If its schema is current, the node also drops the leaves that it is not to have. */
static bool
schema_is_current(int node)
{
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];

	pq_sendint64(body, schema_state());
	fan_out(NODE_SET(node), REQUEST_COMPARE_SCHEMA, EFFECT_WRITES, body, replies);
	return pq_getmsgbyte(replies[node]) != 0;
}

/*
 * Gives the node the cluster's positions, even lower ones, since a sequence may have been set back
 * meanwhile.  But if the node has the last copy of some rows, they may hold values up to its own
 * mark.  It then keeps that, and the caller raises all nodes to the highest.
 */
static void
restore_sequences(int node)
{
	ListCell *cell;

	foreach (cell, zones_all())
		if (has_last_copy(lfirst(cell), node))
			return;
	share_sequence_positions(node);
}

static void
bring_up_to_date(int node)
{
	int level = NewGUCNestLevel();

	(void) set_config_option("lock_timeout", CATCH_UP_LOCK_TIMEOUT, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	copy_formation(node);
	renew_begin(node);
	copy_zones_and_tables(node);
	renew_finish(node);
	restore_sequences(node);
	catalog_write_with(NODE_SET(node), "UPDATE colocate.schema_stamp SET stamp = $1::int8",
					   int_argument(schema_stamp()));
	if (!schema_is_current(node))
		elog(ERROR, "its unfinished indexes are still not those of the cluster");
	AtEOXact_GUC(true, level);
}

/*
 * Rethrows the error, and puts off the next attempt: the cause tends to last until it is removed.
 */
static void
report_failure(int node, const char *name)
{
	ErrorData *error = CopyErrorData();
	Backoff *backoff = &backoffs[node];

	FlushErrorState();
	backoff->length_ms = Min(Max(2 * backoff->length_ms, FIRST_BACKOFF_MS), LONGEST_BACKOFF_MS);
	backoff->end = after_milliseconds(backoff->length_ms);
	error->message =
		psprintf("node \"%s\" cannot catch up with the cluster's schema: %s", name, error->message);
	if (error->hint == NULL)
		error->hint = pstrdup("Remove the cause on that node, or replace the node with "
							  "colocate.remove_node() and colocate.add_node().");
	ReThrowError(error);
}

void
catch_up(int node)
{
	MemoryContext context = CurrentMemoryContext;
	const char *name = cluster_get()->members[node].name;

	if (schema_is_current(node))
		return;

	PG_TRY();
	{
		bring_up_to_date(node);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		report_failure(node, name);
	}
	PG_END_TRY();
	backoffs[node] = (Backoff){0};
	ereport(LOG, errmsg("node \"%s\" catches up with the cluster's schema", name));
}

NodeSet
catch_up_deferred(void)
{
	NodeSet deferred = 0;

	foreach_node_id (node, cluster_get()->fenced)
		if (steady_clock() < backoffs[node].end)
			deferred |= NODE_SET(node);
	return deferred;
}

void
catch_up_init(void)
{
	request_register(REQUEST_COMPARE_SCHEMA, serve_compare_schema);
}
