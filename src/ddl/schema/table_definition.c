/*
 * table_definition.c
 *	  The statements that create a relation, a constraint or a column's default.
 *
 * Nearly all DDL needs several of these on every node, to compare its outcome.  So they are written
 * here, and those of the other kinds of object in SQL.  They are read and run with search_path =
 * pg_catalog, under which names come out qualified.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/toast_compression.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_index.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "ddl/schema/internal.h"

/* pg_constraint.contype, from PostgreSQL 18 on. */
#define NOT_NULL_CONSTRAINT 'n'

#define add(statements, ...) (*(statements) = lappend(*(statements), psprintf(__VA_ARGS__)))
#define attribute_form(row) ((Form_pg_attribute) GETSTRUCT(row))
#define class_form(row) ((Form_pg_class) GETSTRUCT(row))
#define constraint_form(row) ((Form_pg_constraint) GETSTRUCT((HeapTuple) (row)))

/* Reading the catalog */

static HeapTuple
row_of(int cache, Oid oid)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(oid));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for object %u", oid);
	return row;
}

/* Zero for NULL. */
static Datum
field_of(int cache, HeapTuple row, AttrNumber field)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, row, field, &isnull);

	return isnull ? (Datum) 0 : value;
}

/* NULL after the last. */
static HeapTuple
column_row(Oid relid, AttrNumber attnum)
{
	return SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attnum));
}

static const char *
column_name(HeapTuple column)
{
	return quote_identifier(NameStr(attribute_form(column)->attname));
}

/* Negative if there is none, which is NULL from PostgreSQL 17 on. */
static int
statistics_target(HeapTuple column)
{
	bool isnull;
	Datum target = SysCacheGetAttr(ATTNUM, column, Anum_pg_attribute_attstattarget, &isnull);

	return isnull ? -1 : DatumGetInt16(target);
}

static char *
name_of(PGFunction output, Oid oid)
{
	return DatumGetCString(DirectFunctionCall1(output, ObjectIdGetDatum(oid)));
}

static char *
text_of(PGFunction deparse, Oid oid)
{
	return TextDatumGetCString(DirectFunctionCall1(deparse, ObjectIdGetDatum(oid)));
}

static char *
default_text(Oid default_oid, Oid relid)
{
	Relation defaults = table_open(AttrDefaultRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool isnull;
	Datum source;

	ScanKeyInit(&key, Anum_pg_attrdef_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(default_oid));
	scan = systable_beginscan(defaults, AttrDefaultOidIndexId, true, NULL, 1, &key);
	if ((row = systable_getnext(scan)) == NULL)
		elog(ERROR, "could not find default %u", default_oid);
	source = DirectFunctionCall2(
		pg_get_expr, heap_getattr(row, Anum_pg_attrdef_adbin, RelationGetDescr(defaults), &isnull),
		ObjectIdGetDatum(relid));
	systable_endscan(scan);
	table_close(defaults, AccessShareLock);
	return TextDatumGetCString(source);
}

/* NULL if there are none.  Recent minor releases keep a column's version there, which is local. */
static char *
option_list(Datum options, const char *prefix)
{
	StringInfo list = makeStringInfo();
	ListCell *cell;

	foreach (cell, untransformRelOptions(options))
	{
		const DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "pg_attver") != 0)
			appendStringInfo(list, "%s%s%s = %s", list->len > 0 ? ", " : "", prefix,
							 quote_identifier(option->defname),
							 option->arg ? quote_literal_cstr(strVal(option->arg)) : "NULL");
	}
	return list->len > 0 ? psprintf("(%s)", list->data) : NULL;
}

static char *
relation_options(Oid relid, const char *prefix)
{
	return option_list(field_of(RELOID, row_of(RELOID, relid), Anum_pg_class_reloptions), prefix);
}

static const char *
with_clause(Oid relid)
{
	const char *options = relation_options(relid, "");

	return options != NULL ? psprintf(" WITH %s", options) : "";
}

/* Columns */

/* Its rows of pg_constraint, by column. */
static Form_pg_constraint *
not_null_constraints(Oid relid, int ncolumns)
{
	Form_pg_constraint *found = palloc0((ncolumns + 1) * sizeof(Form_pg_constraint));
	Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(constraints, ConstraintRelidTypidNameIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		if (constraint_form(row)->contype == NOT_NULL_CONSTRAINT)
		{
			HeapTuple copy = heap_copytuple(row);
			ArrayType *columns =
				DatumGetArrayTypeP(field_of(CONSTROID, copy, Anum_pg_constraint_conkey));

			found[*(int16 *) ARR_DATA_PTR(columns)] = constraint_form(copy);
		}
	systable_endscan(scan);
	table_close(constraints, AccessShareLock);
	return found;
}

/* A dropped column is created and dropped again, since nodes exchange attribute numbers. */
static void
write_column(StringInfo out, HeapTuple row, Form_pg_constraint not_null)
{
	Form_pg_attribute column = attribute_form(row);

	appendStringInfo(out, "%s %s", column_name(row),
					 column->attisdropped
						 ? "int4"
						 : format_type_with_typemod(column->atttypid, column->atttypmod));
	if (column->attisdropped)
		return;
	if (CompressionMethodIsValid(column->attcompression))
		appendStringInfo(out, " COMPRESSION %s", GetCompressionMethodName(column->attcompression));
	if (column->attcollation != get_typcollation(column->atttypid))
		appendStringInfo(out, " COLLATE %s", name_of(regcollationout, column->attcollation));
	if (column->attgenerated != '\0')
		appendStringInfo(
			out, " GENERATED ALWAYS AS (%s) %s",
			default_text(GetAttrDefaultOid(column->attrelid, column->attnum), column->attrelid),
			column->attgenerated == ATTRIBUTE_GENERATED_STORED ? "STORED" : "VIRTUAL");
	if (not_null != NULL && not_null->convalidated)
		appendStringInfo(out, " CONSTRAINT %s NOT NULL%s",
						 quote_identifier(NameStr(not_null->conname)),
						 not_null->connoinherit ? " NO INHERIT" : "");
	else if (not_null == NULL && column->attnotnull)
		appendStringInfoString(out, " NOT NULL");
}

static char *
column_list(Oid relid)
{
	int count = class_form(row_of(RELOID, relid))->relnatts;
	Form_pg_constraint *not_null = not_null_constraints(relid, count);
	StringInfo list = makeStringInfo();

	for (AttrNumber attnum = 1; attnum <= count; attnum++)
	{
		appendStringInfoString(list, attnum > 1 ? ", " : "");
		write_column(list, column_row(relid, attnum), not_null[attnum]);
	}
	return list->data;
}

PG_FUNCTION_INFO_V1(colocate_column_list);

/* For a composite type. */
Datum
colocate_column_list(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(column_list(PG_GETARG_OID(0))));
}

static void
alter_column(List **statements, const char *table, HeapTuple row)
{
	static const char *const storages[] = {[TYPSTORAGE_PLAIN] = "PLAIN",
										   [TYPSTORAGE_EXTERNAL] = "EXTERNAL",
										   [TYPSTORAGE_MAIN] = "MAIN",
										   [TYPSTORAGE_EXTENDED] = "EXTENDED"};
	Form_pg_attribute column = attribute_form(row);
	const char *name = column_name(row);
	const char *options = option_list(field_of(ATTNUM, row, Anum_pg_attribute_attoptions), "");

	if (column->attisdropped)
	{
		add(statements, "ALTER TABLE %s DROP %s", table, name);
		return;
	}
	if (statistics_target(row) >= 0)
		add(statements, "ALTER TABLE %s ALTER %s SET STATISTICS %d", table, name,
			statistics_target(row));
	if (options != NULL)
		add(statements, "ALTER TABLE %s ALTER %s SET %s", table, name, options);
	if (column->attstorage != get_typstorage(column->atttypid))
		add(statements, "ALTER TABLE %s ALTER %s SET STORAGE %s", table, name,
			storages[(int) column->attstorage]);
}

/* Relations */

static const char *
unlogged(Form_pg_class rel)
{
	return rel->relpersistence == RELPERSISTENCE_UNLOGGED ? "UNLOGGED " : "";
}

static char *
storage_clauses(Form_pg_class rel)
{
	StringInfo out = makeStringInfo();

	if (OidIsValid(rel->relam))
		appendStringInfo(out, "USING %s", quote_identifier(get_am_name(rel->relam)));
	appendStringInfoString(out, with_clause(rel->oid));
	if (OidIsValid(rel->reltablespace))
		appendStringInfo(out, " TABLESPACE %s",
						 quote_identifier(get_tablespace_name(rel->reltablespace)));
	return out->data;
}

static void
define_table(List **statements, Form_pg_class rel)
{
	const char *name = name_of(regclassout, rel->oid);
	const char *toast_options =
		OidIsValid(rel->reltoastrelid) ? relation_options(rel->reltoastrelid, "toast.") : NULL;

	if (rel->relkind == RELKIND_MATVIEW)
	{
		const char *query = text_of(pg_get_viewdef, rel->oid);

		/* It ends with a semicolon. */
		add(statements, "CREATE MATERIALIZED VIEW %s %s AS %.*s WITH NO DATA", name,
			storage_clauses(rel), (int) strlen(query) - 1, query);
	}
	else
		add(statements, "CREATE %sTABLE %s (%s) %s%s", unlogged(rel), name, column_list(rel->oid),
			rel->relkind == RELKIND_PARTITIONED_TABLE
				? psprintf("PARTITION BY %s ", text_of(pg_get_partkeydef, rel->oid))
				: "",
			storage_clauses(rel));
	for (AttrNumber attnum = 1; attnum <= rel->relnatts; attnum++)
		alter_column(statements, name, column_row(rel->oid, attnum));
	if (toast_options != NULL)
		add(statements, "ALTER TABLE %s SET %s", name, toast_options);
	if (rel->relrowsecurity)
		add(statements, "ALTER TABLE %s ENABLE ROW LEVEL SECURITY", name);
	if (rel->relforcerowsecurity)
		add(statements, "ALTER TABLE %s FORCE ROW LEVEL SECURITY", name);
	if (rel->relreplident == REPLICA_IDENTITY_FULL || rel->relreplident == REPLICA_IDENTITY_NOTHING)
		add(statements, "ALTER TABLE %s REPLICA IDENTITY %s", name,
			rel->relreplident == REPLICA_IDENTITY_FULL ? "FULL" : "NOTHING");
}

/* What neither CREATE INDEX nor a constraint's definition says. */
static void
alter_index(List **statements, Oid relid)
{
	Form_pg_class rel = class_form(row_of(RELOID, relid));
	Form_pg_index index = (Form_pg_index) GETSTRUCT(row_of(INDEXRELID, relid));
	const char *table = name_of(regclassout, index->indrelid);
	const char *name = quote_identifier(NameStr(rel->relname));

	if (index->indisreplident && get_rel_relkind(index->indrelid) != RELKIND_MATVIEW)
		add(statements, "ALTER TABLE %s REPLICA IDENTITY USING INDEX %s", table, name);

	/* CLUSTER acts on one node's copy of a materialized view. */
	if (index->indisclustered && get_rel_relkind(index->indrelid) != RELKIND_MATVIEW)
		add(statements, "ALTER TABLE %s CLUSTER ON %s", table, name);
	for (AttrNumber attnum = 1; attnum <= rel->relnatts; attnum++)
	{
		int target = statistics_target(column_row(relid, attnum));

		if (target >= 0)
			add(statements, "ALTER INDEX %s ALTER %d SET STATISTICS %d",
				name_of(regclassout, relid), attnum, target);
	}
	if (OidIsValid(rel->reltablespace))
		add(statements, "ALTER INDEX %s SET TABLESPACE %s", name_of(regclassout, relid),
			quote_identifier(get_tablespace_name(rel->reltablespace)));
}

/* Its dependency on the column that it serves, or NULL. */
static Form_pg_depend
served_column(Oid sequence)
{
	ListCell *cell;

	foreach (cell, dependencies_of(object_make(RelationRelationId, sequence)))
		if (((Form_pg_depend) lfirst(cell))->refclassid == RelationRelationId)
			return lfirst(cell);
	return NULL;
}

static void
define_sequence(List **statements, Form_pg_class rel)
{
	Form_pg_sequence sequence = (Form_pg_sequence) GETSTRUCT(row_of(SEQRELID, rel->oid));
	Form_pg_depend served = served_column(rel->oid);
	const char *name = name_of(regclassout, rel->oid);
	const char *type = format_type_be(sequence->seqtypid);
	const char *options =
		psprintf("START %lld INCREMENT %lld MINVALUE %lld MAXVALUE %lld CACHE %lld %s",
				 (long long) sequence->seqstart, (long long) sequence->seqincrement,
				 (long long) sequence->seqmin, (long long) sequence->seqmax,
				 (long long) sequence->seqcache, sequence->seqcycle ? "CYCLE" : "NO CYCLE");
	HeapTuple column = served != NULL ? column_row(served->refobjid, served->refobjsubid) : NULL;

	if (served != NULL && served->deptype == DEPENDENCY_INTERNAL)
	{
		bool same_type = attribute_form(column)->atttypid == sequence->seqtypid;

		add(statements,
			"ALTER TABLE %s ALTER %s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)",
			name_of(regclassout, served->refobjid), column_name(column),
			attribute_form(column)->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? "ALWAYS"
																			 : "BY DEFAULT",
			name, same_type ? options : "");
		if (!same_type)
			add(statements, "ALTER SEQUENCE %s AS %s %s RESTART", name, type, options);
		return;
	}
	add(statements, "CREATE %sSEQUENCE %s AS %s %s", unlogged(rel), name, type, options);
	if (served == NULL)
		return;

	/* It must have the table's owner first. */
	add(statements, "ALTER SEQUENCE %s OWNER TO %s", name, name_of(regroleout, rel->relowner));
	add(statements, "ALTER SEQUENCE %s OWNED BY %s.%s", name,
		name_of(regclassout, served->refobjid), column_name(column));
}

List *
relation_statements(Oid relid)
{
	Form_pg_class rel = class_form(row_of(RELOID, relid));
	List *statements = NIL;

	switch (rel->relkind)
	{
		case RELKIND_RELATION:
		case RELKIND_PARTITIONED_TABLE:
		case RELKIND_MATVIEW:
			define_table(&statements, rel);
			break;
		case RELKIND_SEQUENCE:
			define_sequence(&statements, rel);
			break;
		case RELKIND_VIEW:
			add(&statements, "CREATE OR REPLACE VIEW %s%s AS %s", name_of(regclassout, relid),
				with_clause(relid), text_of(pg_get_viewdef, relid));
			break;
		case RELKIND_INDEX:
		case RELKIND_PARTITIONED_INDEX:
			statements = list_make1(text_of(pg_get_indexdef, relid));
			alter_index(&statements, relid);
			break;
		default:
			elog(ERROR, "relation \"%s\" has no definition", NameStr(rel->relname));
	}
	return statements;
}

/* Their parts */

List *
constraint_statements(Oid oid)
{
	Form_pg_constraint constraint = constraint_form(row_of(CONSTROID, oid));
	const char *name = quote_identifier(NameStr(constraint->conname));
	Oid index = get_constraint_index(oid);
	List *statements = NIL;
	const char *options;

	if (OidIsValid(constraint->contypid))
		add(&statements, "ALTER DOMAIN %s ADD CONSTRAINT %s %s",
			format_type_be(constraint->contypid), name, text_of(pg_get_constraintdef, oid));
	else if (constraint->contype != NOT_NULL_CONSTRAINT || !constraint->convalidated)
		add(&statements, "ALTER TABLE %s ADD CONSTRAINT %s %s",
			name_of(regclassout, constraint->conrelid), name, text_of(pg_get_constraintdef, oid));
	if (!OidIsValid(index))
		return statements;
	if ((options = relation_options(index, "")) != NULL)
		add(&statements, "ALTER INDEX %s SET %s", name_of(regclassout, index), options);
	alter_index(&statements, index);
	return statements;
}

/* That of a generated column is in the list of columns. */
List *
default_statements(Oid oid)
{
	ObjectAddress address = GetAttrDefaultColumnAddress(oid);
	HeapTuple column = column_row(address.objectId, address.objectSubId);

	if (column == NULL || attribute_form(column)->attgenerated != '\0')
		return NIL;
	return list_make1(psprintf("ALTER TABLE %s ALTER %s SET DEFAULT %s",
							   name_of(regclassout, address.objectId), column_name(column),
							   default_text(oid, address.objectId)));
}
