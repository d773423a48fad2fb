/*
 * partition_of.c
 *	  Tells users which partition holds a colocation key.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "cluster/compute/internal.h"
#include "storage/directory/directory.h"
#include "storage/shell/shell.h"

const DistTable *
dist_table_lock(Oid relid)
{
	const DistTable *table;

	LockRelationOid(relid, AccessShareLock);
	if (!(table = placed_table(relid)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a distributed table",
					   DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)))));
	return table;
}

Const *
typed_constant(Oid type, Datum value, bool isnull)
{
	return makeConst(type, -1, get_typcollation(type), get_typlen(type), value, isnull,
					 get_typbyval(type));
}

Const *
argument_constant(FunctionCallInfo fcinfo, int argument)
{
	return typed_constant(get_fn_expr_argtype(fcinfo->flinfo, argument), PG_GETARG_DATUM(argument),
						  PG_ARGISNULL(argument));
}

Expr *
as_key_column(Node *value, const DistTable *table, int column)
{
	AttrNumber attnum = table->keys[0].columns[column].attnum;
	Oid given = exprType(value);
	Oid type;
	Oid collation;
	int32 typmod;

	get_atttypetypmodcoll(table->relid, attnum, &type, &typmod, &collation);
	type = getBaseTypeAndTypmod(type, &typmod);
	value = coerce_to_target_type(NULL, value, given, type, typmod, COERCION_ASSIGNMENT,
								  COERCE_IMPLICIT_CAST, -1);
	if (!value)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("key column \"%s\" is of type %s but the value is of type %s",
					   get_attname(table->relid, attnum, false), format_type_be(type),
					   format_type_be(given)),
				errhint("Cast the value."));
	return (Expr *) value;
}

void
check_key_width(const DistTable *table, int count)
{
	int ncolumns = table->keys[0].ncolumns;

	if (count != ncolumns)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("the colocation key of \"%s\" has %d column",
							  "the colocation key of \"%s\" has %d columns", ncolumns,
							  get_rel_name(table->relid), ncolumns),
				errhint("Pass one argument for each."));
}

int
partition_of(const DistTable *table, List *constants)
{
	const Key *key = &table->keys[0];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	Oid types[INDEX_MAX_KEYS];
	KeyValue value = {values, nulls, types};
	int partition;

	check_key_width(table, list_length(constants));
	for (int i = 0; i < key->ncolumns; i++)
	{
		Expr *stored = as_key_column(list_nth(constants, i), table, i);

		types[i] = key->columns[i].type;
		if (!IsA(stored, Const))
			stored = evaluate_expr(stored, types[i], -1, key->columns[i].collation);
		values[i] = ((Const *) stored)->constvalue;
		nulls[i] = ((Const *) stored)->constisnull;
	}
	if (!OidIsValid(key->directory))
		return hash_partition(table->zone, key_hash(key, values, nulls, NULL));

	writes_flush();
	directory_lookup(table, key, &value, 1, NULL, &partition);
	return partition;
}

/* A lookup in a directory reveals whether a row with that key exists. */
static void
check_may_look_up(const DistTable *table)
{
	if (pg_class_aclcheck(table->relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table->relid));
}

PG_FUNCTION_INFO_V1(colocate_partition_of);

Datum
colocate_partition_of(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	const DistTable *table;
	List *key = NIL;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	table = dist_table_lock(relid);
	for (int i = 1; i < PG_NARGS() && !get_fn_expr_variadic(fcinfo->flinfo); i++)
		key = lappend(key, argument_constant(fcinfo, i));
	if (OidIsValid(table->keys[0].directory))
		check_may_look_up(table);
	PG_RETURN_INT32(partition_of(table, key));
}
