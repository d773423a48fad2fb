/*
 * reference_tables.c
 *	  Keeps those tables of extensions equal that their functions consult on any node.
 *
 * ST_Transform() is IMMUTABLE and runs on the node of its row, yet it reads
 * spatial_ref_sys, to which users add.  So a write of that table counts as DDL.
 * The catalog does not tell such a table from one that must differ between
 * servers, like that of pg_cron's jobs, hence the list.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "ddl/share/internal.h"
#include "network/link/link.h"

/* Each has a primary key, and only columns whose text is the same under any settings. */
static const struct
{
	const char *extension;
	const char *table;
} reference_tables[] = {{"postgis", "spatial_ref_sys"}};

#define ROW_HASH "hashtextextended(t::text, 0)"

/*
 * Triggers have fired for the user's own write.  The copy is written by a superuser, whose
 * rights they must not get, and it replaces a changed row, which no foreign key may act on.
 */
#define WITHOUT_TRIGGERS "SET LOCAL session_replication_role = replica; "

/* The statement gives one value on one node. */
static char *
value_on(int node, RequestEffect effect, const char *sql, const char *argument)
{
	List *rows = command_run(NODE_SET(node), effect, sql, argument != NULL, &argument);

	return ((CommandRow *) linitial(rows))->values[0];
}

/* Only the differences are written, as the table is large and a script adds row by row. */
static void
copy_rows(const char *table, NodeSet nodes)
{
	int self = cluster_get()->self;
	const char *hashes = value_on(
		self, EFFECT_READS, psprintf("SELECT ARRAY(SELECT " ROW_HASH " FROM %s t)", table), NULL);

	foreach_node_id (node, nodes)
	{
		const char *missing = value_on(
			node, EFFECT_WRITES,
			psprintf(WITHOUT_TRIGGERS
					 "WITH held AS MATERIALIZED (SELECT ctid, " ROW_HASH " AS hash FROM %s t), "
					 "stale AS (DELETE FROM %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM held WHERE "
					 "NOT EXISTS (SELECT FROM unnest($1::int8[]) h WHERE h = hash)))) "
					 "SELECT ARRAY(SELECT unnest($1::int8[]) EXCEPT SELECT hash FROM held)",
					 table, table),
			hashes);
		const char *rows;

		if (strcmp(missing, "{}") == 0)
			continue;
		rows = value_on(self, EFFECT_READS,
						psprintf("SELECT ARRAY(SELECT t FROM %s t WHERE " ROW_HASH
								 " IN (SELECT unnest($1::int8[])))",
								 table),
						missing);
		command_run(NODE_SET(node), EFFECT_WRITES,
					psprintf(WITHOUT_TRIGGERS "INSERT INTO %s SELECT * FROM unnest($1::%s[])",
							 table, table),
					1, &rows);
	}
	requests_catch_up();
}

void
reference_tables_copy(const ObjectAddress *object, NodeSet nodes)
{
	if (object->classId != ExtensionRelationId || nodes == 0)
		return;
	for (int i = 0; i < lengthof(reference_tables); i++)
	{
		const char *schema;

		if (get_extension_oid(reference_tables[i].extension, true) != object->objectId)
			continue;
		schema = value_on(cluster_get()->self, EFFECT_READS,
						  "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = $1",
						  reference_tables[i].extension);
		copy_rows(psprintf("%s.%s", schema, quote_identifier(reference_tables[i].table)), nodes);
	}
}

/* Every write passes here, so the name is looked at first. */
static void
follow_write(Oid relid, const char *name)
{
	for (int i = 0; i < lengthof(reference_tables); i++)
	{
		Oid extension;
		char *table;

		if (strcmp(name, reference_tables[i].table) != 0 || creating_extension || serving_link() ||
			!catalog_ready() || dist_table(relid) != NULL)
			continue;
		extension = getExtensionOfObject(RelationRelationId, relid);
		if (!OidIsValid(extension) ||
			extension != get_extension_oid(reference_tables[i].extension, true) ||
			!whole_is_shared(object_make(ExtensionRelationId, extension)))
			continue;

		ddl_lock_acquire();
		CommandCounterIncrement();
		table = quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);

		/* A writer there could not follow a row that is replaced, so it waits before it looks. */
		propagate_as_superuser(psprintf("LOCK TABLE %s IN EXCLUSIVE MODE", table));
		copy_rows(table, other_nodes());
	}
}

static void
follow_named(const RangeVar *table)
{
	Oid relid = RangeVarGetRelid(table, NoLock, true);

	if (OidIsValid(relid))
		follow_write(relid, table->relname);
}

void
reference_tables_follow(const Node *statement)
{
	ListCell *cell;

	if (IsA(statement, CopyStmt) && ((CopyStmt *) statement)->is_from)
		follow_named(((CopyStmt *) statement)->relation);
	else if (IsA(statement, TruncateStmt))
		foreach (cell, ((TruncateStmt *) statement)->relations)
			follow_named(lfirst(cell));
}

void
reference_tables_after_finish(QueryDesc *query)
{
	ListCell *cell;

	foreach (cell, query->estate->es_opened_result_relations)
	{
		Relation table = ((ResultRelInfo *) lfirst(cell))->ri_RelationDesc;

		follow_write(RelationGetRelid(table), RelationGetRelationName(table));
	}
}
