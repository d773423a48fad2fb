/*
 * catalog_write.c
 *	  Changes the catalog, on every node and in the user's transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/schema/schema.h"
#include "network/link/link.h"

void
catalog_write_begin(const char *command)
{
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	ddl_lock_acquire();
}

void
catalog_write(NodeSet nodes, const char *sql, int nargs, const char *const *args)
{
	command_run(nodes, EFFECT_WRITES, sql, nargs, args);
	CommandCounterIncrement();
}

int
catalog_next_id(void)
{
	List *rows =
		command_run(cluster_get()->nodes, EFFECT_WRITES,
					"UPDATE colocate.counter SET last_id = last_id + 1 RETURNING last_id", 0, NULL);

	return pg_strtoint32(((CommandRow *) linitial(rows))->values[0]);
}

static const char *
attnums_argument(List *attnums)
{
	StringInfo text = makeStringInfo();
	ListCell *cell;

	foreach (cell, attnums)
		appendStringInfo(text, "%s%d", text->len > 0 ? "," : "", lfirst_int(cell));
	return psprintf("{%s}", text->data);
}

void
table_row_write(NodeSet nodes, const TableRow *row, const char *relation)
{
	catalog_write_with(
		nodes,
		"INSERT INTO colocate.dist_table VALUES ($1::int4, $2::regclass, $3::int4, $4::int2[], "
		"$5::bool, nullif($6::int4, 0), $7::int2[], nullif($8::int4, 0), $9::regclass) "
		"ON CONFLICT (id) DO UPDATE SET (zone, key, parent, parent_key, directory) = "
		"(excluded.zone, excluded.key, excluded.parent, excluded.parent_key, excluded.directory)",
		int_argument(row->id), relation, int_argument(row->zone), attnums_argument(row->key),
		int_argument(row->is_directory), int_argument(row->parent),
		row->parent_key ? attnums_argument(row->parent_key) : NULL, int_argument(row->directory),
		OidIsValid(row->unique_index) ? relation_argument(row->unique_index) : NULL);
}

void
table_row_delete(int id)
{
	catalog_write_with(cluster_get()->nodes,
					   "WITH r AS (DELETE FROM colocate.route WHERE dist_table = $1::int4), "
					   "p AS (DELETE FROM colocate.provisional WHERE id = $1::int4), "
					   "o AS (DELETE FROM colocate.layout_origin WHERE id = $1::int4) "
					   "DELETE FROM colocate.dist_table WHERE id = $1::int4",
					   int_argument(id));
}

char *
int_argument(int64 value)
{
	return psprintf(INT64_FORMAT, value);
}

char *
relation_argument(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}
