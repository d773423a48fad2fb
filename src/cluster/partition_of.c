/*
 * partition_of.c
 *	  Tells users which partition holds a colocation key.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/key_hash.h"
#include "storage/directory.h"
#include "storage/writes.h"

/* An argument as the column would store it, which may round or pad it. */
static Const *
stored_value(FunctionCallInfo fcinfo, int argument, Oid relid, AttrNumber attnum)
{
	Oid given = get_fn_expr_argtype(fcinfo->flinfo, argument);
	Oid type;
	Oid collation;
	int32 typmod;
	Node *value;

	get_atttypetypmodcoll(relid, attnum, &type, &typmod, &collation);
	type = getBaseTypeAndTypmod(type, &typmod);
	value = (Node *) makeConst(given, -1, InvalidOid, get_typlen(given), PG_GETARG_DATUM(argument),
							   PG_ARGISNULL(argument), get_typbyval(given));
	value = coerce_to_target_type(NULL, value, given, type, typmod, COERCION_ASSIGNMENT,
								  COERCE_IMPLICIT_CAST, -1);
	if (!value)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("key column \"%s\" is of type %s but the value is of type %s",
					   get_attname(relid, attnum, false), format_type_be(type),
					   format_type_be(given)),
				errhint("Cast the value."));
	return (Const *) evaluate_expr((Expr *) value, type, typmod, collation);
}

static KeyValue
key_arguments(FunctionCallInfo fcinfo, const DistTable *table)
{
	const Key *key = &table->keys[0];
	KeyValue value = {
		.values = palloc(key->ncolumns * sizeof(Datum)),
		.nulls = palloc(key->ncolumns * sizeof(bool)),
		.types = palloc(key->ncolumns * sizeof(Oid)),
	};

	if (PG_NARGS() - 1 != key->ncolumns || get_fn_expr_variadic(fcinfo->flinfo))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("the colocation key of \"%s\" has %d column",
							  "the colocation key of \"%s\" has %d columns", key->ncolumns,
							  get_rel_name(table->relid), key->ncolumns),
				errhint("Pass one argument for each."));

	for (int i = 0; i < key->ncolumns; i++)
	{
		Const *stored = stored_value(fcinfo, i + 1, table->relid, key->columns[i].attnum);

		value.values[i] = stored->constvalue;
		value.nulls[i] = stored->constisnull;
		value.types[i] = key->columns[i].type;
	}
	return value;
}

/* A directory tells something of which rows exist. */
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
	KeyValue value;
	int partition;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	LockRelationOid(relid, AccessShareLock);
	if (!(table = dist_table(relid)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a distributed table",
					   DatumGetCString(DirectFunctionCall1(regclassout, PG_GETARG_DATUM(0)))));

	value = key_arguments(fcinfo, table);
	if (!OidIsValid(table->keys[0].directory))
		PG_RETURN_INT32(hash_partition(table->zone,
									   key_hash(&table->keys[0], value.values, value.nulls, NULL)));

	check_may_look_up(table);
	writes_flush();
	directory_lookup(table, &table->keys[0], &value, 1, NULL, &partition);
	PG_RETURN_INT32(partition);
}
