/*
 * hidden_objects.c
 *	  Leaves and directories are left out of what queries find in PostgreSQL's catalogs.
 *
 * A leaf has the name of its table, and so have its indexes and constraints.
 * Drivers and migration tools look objects up by name alone, or take every
 * schema but a few for the user's, and would find each table many times over.
 * Every view of the catalogs gets its names from the four tables below.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/guc.h"

#include "base/catalog/catalog.h"
#include "query/planner/internal.h"
#include "storage/leaf/leaf.h"

bool show_leaves;

static AttrNumber
schema_column(Oid catalog)
{
	switch (catalog)
	{
		case RelationRelationId:
			return Anum_pg_class_relnamespace;
		case TypeRelationId:
			return Anum_pg_type_typnamespace;
		case ConstraintRelationId:
			return Anum_pg_constraint_connamespace;
		case NamespaceRelationId:
			return Anum_pg_namespace_oid;
		default:
			return InvalidAttrNumber;
	}
}

/* As a policy of row security is, so the query's own conditions never meet a hidden row. */
void
hidden_objects_filter(PlannerInfo *root, Oid relid, const RelOptInfo *rel)
{
	AttrNumber column = schema_column(relid);
	RangeTblEntry *entry;
	FuncExpr *filter;
	Oid function;

	if (column == InvalidAttrNumber || !catalog_ready())
		return;

	/* DROP EXTENSION may have got to the function, and not yet to the tables. */
	function = catalog_function("schema_is_shown", 1, (Oid[]){OIDOID}, true);
	if (!OidIsValid(function))
		return;

	filter = makeFuncExpr(function, BOOLOID,
						  list_make1(makeVar((int) rel->relid, column, OIDOID, -1, InvalidOid, 0)),
						  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	entry = planner_rt_fetch(rel->relid, root);
	entry->securityQuals = lappend(entry->securityQuals, list_make1(filter));
	root->qual_security_level = Max(root->qual_security_level, list_length(entry->securityQuals));
}

PG_FUNCTION_INFO_V1(colocate_schema_is_shown);

Datum
colocate_schema_is_shown(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(show_leaves || !schema_is_hidden(PG_GETARG_OID(0)));
}

void
hidden_objects_init(void)
{
	DefineCustomBoolVariable("colocate.show_leaves",
							 "Shows this node's partitions of distributed tables in the catalogs.",
							 NULL, &show_leaves, false, PGC_USERSET, 0, NULL, NULL, NULL);
}
