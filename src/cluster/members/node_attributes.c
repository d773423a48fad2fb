/*
 * node_attributes.c
 *	  colocate.set_node_attributes(), and what it means for zones with a filter.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/jsonb.h"

#include "cluster/members/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/zone/zone.h"

static bool
is_flat_object(Jsonb *attributes)
{
	JsonbIterator *iterator = JsonbIteratorInit(&attributes->root);
	JsonbIteratorToken token;
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(attributes))
		return false;
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
		if (token == WJB_VALUE && !IsAJsonbScalar(&value))
			return false;
	return true;
}

static bool
filter_admits(const Zone *zone, int node)
{
	return node_set_has(node_filter_matches(zone->nodes_filter, zone->name), node);
}

/* A zone with a timer for scaling up leaves a new node to that. */
static bool
takes_node_at_once(const Zone *zone, int node)
{
	return node_set_has(zone_eligible_nodes(zone), node) &&
		   (zone->scale_up == TIMER_OFF || zone->scale_up == 0 || zone->replicas == REPLICAS_ALL);
}

static void
set_attributes(int node, Jsonb *attributes)
{
	List *admitting = NIL;
	ListCell *cell;

	foreach (cell, zones_all())
		if (filter_admits(lfirst(cell), node))
			admitting = lappend_int(admitting, ((Zone *) lfirst(cell))->id);

	/* The timers count from "since". */
	catalog_write_with(cluster_get()->nodes,
					   "UPDATE colocate.member SET (attributes, since) = ($2::jsonb, now()) "
					   "WHERE id = $1::int4 AND attributes <> $2::jsonb",
					   int_argument(node),
					   JsonbToCString(NULL, &attributes->root, VARSIZE(attributes)));

	foreach (cell, zones_all())
	{
		const Zone *zone = lfirst(cell);

		if (list_member_int(admitting, zone->id) ? !filter_admits(zone, node)
												 : takes_node_at_once(zone, node))
			zone_retarget(zone);
	}
}

PG_FUNCTION_INFO_V1(colocate_set_node_attributes);

Datum
colocate_set_node_attributes(PG_FUNCTION_ARGS)
{
	const char *command = "colocate.set_node_attributes()";

	check_superuser_call(fcinfo, command);
	if (!is_flat_object(PG_GETARG_JSONB_P(1)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a node's attributes must be an object without arrays or objects in it"),
				errhint("Write them like {\"disk\": \"nvme\", \"ram\": 64}."));

	catalog_write_begin(command);
	set_attributes(operator_node(fcinfo), PG_GETARG_JSONB_P(1));
	PG_RETURN_VOID();
}
