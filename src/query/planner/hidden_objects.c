/*
 * hidden_objects.c
 *	  Keeps leaves, directories and our catalog out of queries of PostgreSQL's catalogs.
 *
 * A leaf has the name of its table, and so have its indexes and constraints.
 * Drivers and migration tools look objects up by name alone, or take every
 * schema but a few for the user's, and would find each table many times over.
 * They would also take our catalog's tables for the user's.  Every view of the
 * catalogs gets its names from the tables below.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "query/planner/internal.h"
#include "storage/leaf/leaf.h"

bool show_leaves;

/* pg_dump objects to a rule whose relation it has not found. */
static const struct
{
	Oid catalog;
	AttrNumber column;
	const char *function;
} filters[] = {
	{RelationRelationId, Anum_pg_class_relnamespace, "schema_is_shown"},
	{RelationRelationId, Anum_pg_class_oid, "relation_is_shown"},
	{TypeRelationId, Anum_pg_type_typnamespace, "schema_is_shown"},
	{ConstraintRelationId, Anum_pg_constraint_connamespace, "schema_is_shown"},
	{ConstraintRelationId, Anum_pg_constraint_conrelid, "relation_is_shown"},
	{NamespaceRelationId, Anum_pg_namespace_oid, "schema_is_shown"},
	{RewriteRelationId, Anum_pg_rewrite_ev_class, "relation_is_shown"},
};

/* As a policy of row security is, so the query's own conditions never meet a hidden row. */
static void
add_filter(PlannerInfo *root, const RelOptInfo *rel, AttrNumber column, const char *name)
{
	/* DROP EXTENSION may have got to the function, and not yet to the tables. */
	Oid function = catalog_function(name, 1, (Oid[]){OIDOID}, true);
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	FuncExpr *filter;

	if (!OidIsValid(function))
		return;
	filter = makeFuncExpr(function, BOOLOID,
						  list_make1(makeVar((int) rel->relid, column, OIDOID, -1, InvalidOid, 0)),
						  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	entry->securityQuals = lappend(entry->securityQuals, list_make1(filter));
	root->qual_security_level = Max(root->qual_security_level, list_length(entry->securityQuals));
}

void
hidden_objects_filter(PlannerInfo *root, Oid relid, const RelOptInfo *rel)
{
	for (size_t i = 0; relid < FirstNormalObjectId && i < lengthof(filters); i++)
		if (filters[i].catalog == relid && catalog_ready())
			add_filter(root, rel, filters[i].column, filters[i].function);
}

PG_FUNCTION_INFO_V1(colocate_relation_is_shown);

/* Of the extension's own relations, those that are meant for users are the views with a comment. */
Datum
colocate_relation_is_shown(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	PG_RETURN_BOOL(show_leaves || relid < FirstNormalObjectId ||
				   get_rel_namespace(relid) != catalog_namespace() ||
				   (get_rel_relkind(relid) == RELKIND_VIEW &&
					GetComment(relid, RelationRelationId, 0) != NULL));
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
