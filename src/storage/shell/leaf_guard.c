/*
 * leaf_guard.c
 *	  Keeps ordinary roles from leaves, directories and the catalog.
 *
 * Privileges are not enough: a table's owner owns its leaves, and
 * pg_read_all_data and pg_write_all_data open every schema and table.
 *
 * It also keeps this node's local tables from functions that run on its leaves
 * for another node's session, which has other rows in tables of those names.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"
#include "storage/write/write.h"

bool running_fragment;

/* Stops every statement that names a hidden relation, DDL included. */
void
leaf_guard_schema_search(Oid schema, ObjectAccessNamespaceSearch *search)
{
	if (superuser() || !schema_is_hidden(schema))
		return;
	if (search->ereport_on_violation)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema));
	search->result = false;
}

static bool
is_forbidden(Oid relid, AclMode wanted)
{
	Oid schema = get_rel_namespace(relid);

	if (schema == catalog_namespace())
		return wanted != ACL_SELECT || relid == catalog_relid(CATALOG_SECRET);
	return schema_is_hidden(schema);
}

static bool
may_use(Oid relid, AclMode wanted, Oid as_user, bool report)
{
	if (relid < FirstNormalObjectId || wanted == 0 || !catalog_ready() ||
		superuser_arg(OidIsValid(as_user) ? as_user : GetUserId()) || !is_forbidden(relid, wanted))
		return true;
	if (report)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	return false;
}

/*
 * Only a function that claims to be IMMUTABLE gets here: from a fragment, or from the
 * expression of an index that is written or built.  A link's temporary tables are our own.
 */
static void
refuse_local_table(Oid relid)
{
	if (relid < FirstNormalObjectId || !serving_link() ||
		!(running_fragment || workspace_entered() || InSecurityRestrictedOperation()))
		return;
	if (!catalog_ready() || dist_table(relid) != NULL ||
		object_is_shared(RelationRelationId, relid) || schema_is_hidden(get_rel_namespace(relid)) ||
		get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		return;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a function that runs on the node of a row cannot use local relation \"%s\"",
				   get_rel_name(relid)),
			errdetail("Each node has its own relation of that name."),
			errhint("Declare the function STABLE."));
}

bool
leaf_guard_permits(List *uses, bool report)
{
	ListCell *cell;

	foreach (cell, uses)
	{
		const RelationUse *use = lfirst(cell);

		if (!names_relation(use))
			continue;
		if (!may_use(use->relid, use->requiredPerms, use->checkAsUser, report))
			return false;
		refuse_local_table(use->relid);
	}
	return true;
}
