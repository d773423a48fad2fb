/*
 * catalog_copy.c
 *	  Gives this node's catalog to one that joins or catches up.
 */
#include "postgres.h"

#include "cluster/members/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/table/table.h"

const char *
catalog_rows(const char *table)
{
	List *rows = command_run(NODE_SET(cluster_get()->self), EFFECT_READS,
							 psprintf("SELECT array_agg(t) FROM colocate.%s t", table), 0, NULL);

	return ((CommandRow *) linitial(rows))->values[0];
}

void
copy_rows(int node, const char *table)
{
	catalog_write_with(NODE_SET(node),
					   psprintf("INSERT INTO colocate.%s SELECT * FROM unnest($1::colocate.%s[]) "
								"ON CONFLICT DO NOTHING",
								table, table),
					   catalog_rows(table));
}

/*
 * Replaces all rows, since ids and names are both used again after a removal.  One statement does
 * it, so that the node is never without its own row.  The condition on the count makes the DELETE
 * run before the INSERT, which would otherwise break the unique indexes.
 */
void
members_write(int node, const char *rows)
{
	catalog_write_with(NODE_SET(node),
					   "WITH gone AS (DELETE FROM colocate.member RETURNING id) "
					   "INSERT INTO colocate.member SELECT * FROM unnest($1::colocate.member[]) "
					   "WHERE (SELECT count(*) FROM gone) >= 0",
					   rows);
}

void
copy_formation(int node)
{
	catalog_write_with(NODE_SET(node),
					   "UPDATE colocate.cluster SET (uuid, ms_nodes, cmg_nodes) = "
					   "(SELECT uuid, ms_nodes, cmg_nodes FROM unnest($1::colocate.cluster[]))",
					   catalog_rows("cluster"));
}

void
copy_zones_and_tables(int node)
{
	catalog_write(NODE_SET(cluster_get()->self),
				  "UPDATE colocate.zone SET owner = NULL "
				  "WHERE owner NOT IN (SELECT oid FROM pg_authid)",
				  0, NULL);
	catalog_write(NODE_SET(node),
				  "WITH r AS (DELETE FROM colocate.replica), t AS (DELETE FROM colocate.target), "
				  "c AS (DELETE FROM colocate.counter) "
				  "DELETE FROM colocate.zone",
				  0, NULL);
	copy_rows(node, "counter");
	copy_rows(node, "zone");
	copy_rows(node, "replica");
	copy_rows(node, "target");
	tables_announce(node);
	copy_rows(node, "route");
	copy_rows(node, "provisional");
	copy_rows(node, "layout_origin");
}
