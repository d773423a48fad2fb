/*
 * publications.c
 *	  Keeps the cluster's tables out of logical replication's publications.
 *
 * Decoding sees one node's leaves and nothing of a shell, so a subscriber would
 * get part of the rows or none.  A published catalog gives away the secret, and
 * its tables without a replica identity can no longer be updated.
 *
 * Publications are local, so each node guards its own.  Whoever widens a
 * publication, and whoever makes or moves a table, looks for an overlap once it
 * has done so.  The two take one lock first, in modes that conflict only with
 * each other, so the later of them sees the work of the earlier.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "ddl/guard/internal.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"

#define LOCK_FOR_PUBLICATION RowExclusiveLock
#define LOCK_FOR_TABLE ShareLock

#define OWN_TABLES_DETAIL "Those hold the cluster's secret, or only this node's share of its rows."

/* The user is at another node, which may have a publication of that name too. */
static char *
describe(Form_pg_publication publication)
{
	const char *name = NameStr(publication->pubname);

	if (!serving_link())
		return psprintf("publication \"%s\"", name);
	return psprintf("publication \"%s\" of node \"%s\"", name,
					cluster_get()->members[cluster_get()->self].name);
}

static bool
schema_is_ours(Oid schema)
{
	return schema == catalog_namespace() || schema_is_hidden(schema);
}

static void
check_schema(Form_pg_publication publication, Oid schema)
{
	ListCell *cell;

	if (schema_is_ours(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s cannot cover colocate's own tables in schema \"%s\"",
					   describe(publication), get_namespace_name(schema)),
				errdetail(OWN_TABLES_DETAIL),
				errhint("Take the schema out of the publication, and name local tables in it."));

	foreach (cell, GetSchemaPublicationRelations(schema, PUBLICATION_PART_ROOT))
		if (relation_is_distributed(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot cover distributed table \"%s\"", describe(publication),
						   get_rel_name(lfirst_oid(cell))),
					errdetail("It is for all tables in schema \"%s\", but would send none of that "
							  "table's rows.",
							  get_namespace_name(schema)),
					errhint("Publish the schema's local tables by name, or keep distributed tables "
							"in another schema."));
}

static void
check_named_table(Form_pg_publication publication, Oid relid)
{
	Oid schema = get_rel_namespace(relid);

	if (schema_is_ours(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s cannot cover colocate's own tables in schema \"%s\"",
					   describe(publication), get_namespace_name(schema)),
				errdetail(OWN_TABLES_DETAIL),
				errhint("Take table \"%s\" out of the publication.", get_rel_name(relid)));
	if (relation_is_distributed(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s cannot cover distributed table \"%s\"", describe(publication),
					   get_rel_name(relid)),
				errdetail("It would send none of that table's rows."),
				errhint("Take the table out of the publication, or keep it local."));
}

static void
check_publication(Form_pg_publication publication)
{
	ListCell *cell;

	if (publication->puballtables)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s cannot be for all tables of a database that has colocate",
				   describe(publication)),
			errdetail("It would send the cluster's secret and not the distributed tables' rows, "
					  "and would stop DDL and failover."),
			errhint("Replace it with a publication that names local tables, or their schemas."));
	foreach (cell, GetPublicationSchemas(publication->oid))
		check_schema(publication, lfirst_oid(cell));
	foreach (cell, GetPublicationRelations(publication->oid, PUBLICATION_PART_ROOT))
		check_named_table(publication, lfirst_oid(cell));
}

static void
lock_and_refresh(LOCKMODE mode)
{
	LockDatabaseObject(PublicationRelationId, InvalidOid, 0, mode);
	CommandCounterIncrement();
	InvalidateCatalogSnapshot();
}

static void
check_all(void)
{
	Relation catalog = table_open(PublicationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, PublicationNameIndexId, true, NULL, 0, NULL);
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
		check_publication((Form_pg_publication) GETSTRUCT(row));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

void
publications_check(void)
{
	lock_and_refresh(LOCK_FOR_TABLE);
	check_all();
}

/* Narrowing is the way out for a database that an earlier release let go wrong. */
static bool
widens_publication(const Node *node)
{
	return IsA(node, CreatePublicationStmt) ||
		   (IsA(node, AlterPublicationStmt) && ((AlterPublicationStmt *) node)->options == NIL &&
			((AlterPublicationStmt *) node)->action != AP_DropObjects);
}

static bool
runs_own_script(const Node *node)
{
	if (IsA(node, CreateExtensionStmt))
		return strcmp(((CreateExtensionStmt *) node)->extname, EXTENSION_NAME) == 0;
	return IsA(node, AlterExtensionStmt) &&
		   strcmp(((AlterExtensionStmt *) node)->extname, EXTENSION_NAME) == 0;
}

void
publications_utility(UtilityCall *call)
{
	bool widens = widens_publication(call->statement->utilityStmt);

	/* CASCADE may install this extension with any other. */
	bool makes_or_moves = IsA(call->statement->utilityStmt, CreateExtensionStmt) ||
						  IsA(call->statement->utilityStmt, AlterObjectSchemaStmt);

	/* Beforehand, or the script's first UPDATE would fail in words that tell nothing. */
	if (runs_own_script(call->statement->utilityStmt) && !XactReadOnly)
		publications_check();

	utility_call_continue(call);

	if (widens)
	{
		/* Even without the extension, which another session may be creating. */
		lock_and_refresh(LOCK_FOR_PUBLICATION);
		if (catalog_ready())
			check_all();
	}
	else if (makes_or_moves)
	{
		CommandCounterIncrement();
		if (catalog_ready())
			publications_check();
	}
}
