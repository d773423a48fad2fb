/*
 * kept_rows.c
 *	  Takes the rows that only this node has through a change of their table's definition.
 *
 * They wait as text, since stored values hold the OIDs of types that may be made anew.
 * A column is known by its number, which a table never uses twice.  Whatever the missed
 * DDL wrote into rows is lost like any other write, so nothing is made up here: a value
 * that has no certain counterpart is an error.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "ddl/renew/internal.h"
#include "storage/leaf/leaf.h"

/* What must be known of a column's type when the type may be gone. */
typedef struct KeptColumn
{
	Oid base_type; /* InvalidOid for a dropped column */
	char *type_name;
	char *fields;
	List *enums;	/* the OIDs of those in its values */
	bool relabeled; /* its text may name other labels of those by now */
} KeptColumn;

struct KeptRows
{
	int ncolumns;
	KeptColumn *columns;
	TupleDesc desc; /* a text for each column, and then the partition */
	Tuplestorestate *store;
};

typedef struct LeafScan
{
	Relation leaf;
	TableScanDesc scan;
	TupleTableSlot *slot;
} LeafScan;

static LeafScan
leaf_scan_begin(Oid relid)
{
	Relation leaf = table_open(relid, ShareLock);

	return (LeafScan){leaf, table_beginscan(leaf, RegisterSnapshot(GetLatestSnapshot()), 0, NULL),
					  table_slot_create(leaf, NULL)};
}

static bool
leaf_scan_next(const LeafScan *scan)
{
	Snapshot snapshot = scan->scan->rs_snapshot;

	CHECK_FOR_INTERRUPTS();
	if (table_scan_getnextslot(scan->scan, ForwardScanDirection, scan->slot))
	{
		slot_getallattrs(scan->slot);
		return true;
	}
	ExecDropSingleTupleTableSlot(scan->slot);
	table_endscan(scan->scan);
	UnregisterSnapshot(snapshot);
	table_close(scan->leaf, NoLock);
	return false;
}

/* The text of a composite gives its fields by position, so those have to be the same ones. */
static char *
describe_fields(Oid type)
{
	StringInfo fields = makeStringInfo();
	TupleDesc desc;

	check_stack_depth();
	type = getBaseType(type);
	if (OidIsValid(get_element_type(type)))
		return describe_fields(get_element_type(type));
	if (!type_is_rowtype(type))
		return fields->data;
	desc = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			appendStringInfo(fields, "%d %s(%s)", i, NameStr(TupleDescAttr(desc, i)->attname),
							 describe_fields(TupleDescAttr(desc, i)->atttypid));
	return fields->data;
}

static List *
enums_within(Oid type)
{
	List *enums = NIL;
	TupleDesc desc;

	check_stack_depth();
	type = getBaseType(type);
	if (type_is_enum(type))
		return list_make1_oid(type);
	if (OidIsValid(get_element_type(type)))
		return enums_within(get_element_type(type));
	if (type_is_multirange(type))
		return enums_within(get_multirange_range(type));
	if (type_is_range(type))
		return enums_within(get_range_subtype(type));
	if (!type_is_rowtype(type))
		return NIL;
	desc = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			enums = list_concat(enums, enums_within(TupleDescAttr(desc, i)->atttypid));
	return enums;
}

static KeptRows *
kept_rows_create(Relation leaf)
{
	KeptRows *rows = palloc0(sizeof(KeptRows));
	ResourceOwner owner = CurrentResourceOwner;

	rows->ncolumns = RelationGetNumberOfAttributes(leaf);
	rows->columns = palloc0(rows->ncolumns * sizeof(KeptColumn));
	rows->desc = CreateTemplateTupleDesc(rows->ncolumns + 1);
	for (int i = 0; i < rows->ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(leaf), i);

		TupleDescInitEntry(rows->desc, i + 1, NULL, TEXTOID, -1, 0);
		if (!column->attisdropped)
			rows->columns[i] =
				(KeptColumn){getBaseType(column->atttypid), format_type_be(column->atttypid),
							 describe_fields(column->atttypid), enums_within(column->atttypid)};
	}
	TupleDescInitEntry(rows->desc, rows->ncolumns + 1, NULL, INT4OID, -1, 0);

	CurrentResourceOwner = TopTransactionResourceOwner;
	rows->store = tuplestore_begin_heap(false, false, work_mem);
	CurrentResourceOwner = owner;
	return rows;
}

static void
keep_row(KeptRows *rows, TupleTableSlot *slot, int partition)
{
	Datum *values = palloc((rows->ncolumns + 1) * sizeof(Datum));
	bool *nulls = palloc0((rows->ncolumns + 1) * sizeof(bool));

	for (int i = 0; i < rows->ncolumns; i++)
	{
		Oid output;
		bool varlena;

		nulls[i] = slot->tts_isnull[i] || !OidIsValid(rows->columns[i].base_type);
		if (nulls[i])
			continue;
		getTypeOutputInfo(rows->columns[i].base_type, &output, &varlena);
		values[i] = CStringGetTextDatum(OidOutputFunctionCall(output, slot->tts_values[i]));
	}
	values[rows->ncolumns] = Int32GetDatum(partition);
	tuplestore_putvalues(rows->store, rows->desc, values, nulls);
}

KeptRows *
kept_rows_take(List *leaves)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate kept row", ALLOCSET_DEFAULT_SIZES);
	KeptRows *rows = NULL;
	ListCell *cell;

	foreach (cell, leaves)
	{
		int partition = leaf_partition(lfirst_oid(cell));

		for (LeafScan scan = leaf_scan_begin(lfirst_oid(cell)); leaf_scan_next(&scan);)
		{
			MemoryContext caller;

			if (rows == NULL)
				rows = kept_rows_create(scan.leaf);
			caller = MemoryContextSwitchTo(scratch);
			keep_row(rows, scan.slot, partition);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextDelete(scratch);
	return rows;
}

void
kept_rows_relabeled(KeptRows *rows, Oid type)
{
	for (int i = 0; i < rows->ncolumns; i++)
		rows->columns[i].relabeled |= list_member_oid(rows->columns[i].enums, type);
}

/* Whether a value of one type means the same in another that can read its text. */
static bool
converts_plainly(const KeptColumn *column, Oid type)
{
	Oid from = column->base_type;
	Oid to = getBaseType(type);
	Oid function;

	if (from == to || !OidIsValid(from))
		return true;

	/* A user's type has another OID when it is made anew. */
	if (from >= FirstNormalObjectId || to >= FirstNormalObjectId)
		return strcmp(column->fields, describe_fields(type)) == 0;
	return find_coercion_pathway(to, from, COERCION_IMPLICIT, &function) != COERCION_PATH_NONE &&
		   (!OidIsValid(function) || func_volatile(function) == PROVOLATILE_IMMUTABLE);
}

static void
check_convertible(const KeptRows *rows, TupleDesc desc)
{
	for (int i = 0; i < Min(rows->ncolumns, desc->natts); i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped && rows->columns[i].relabeled)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("it is not known what the enum labels in column \"%s\" are called now",
						   NameStr(column->attname)));
		if (!column->attisdropped && !converts_plainly(&rows->columns[i], column->atttypid))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("it is not known how column \"%s\" was converted from %s to %s",
						   NameStr(column->attname), rows->columns[i].type_name,
						   format_type_be(column->atttypid)));
	}
}

Datum
column_value_from_text(Form_pg_attribute column, const char *text)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(column->atttypid, &input, &parameter);
	return OidInputFunctionCall(input, unconstify(char *, text), parameter, column->atttypmod);
}

static void
read_row(const KeptRows *rows, TupleTableSlot *kept, TupleTableSlot *row)
{
	TupleDesc desc = row->tts_tupleDescriptor;

	ExecClearTuple(row);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		row->tts_isnull[i] = column->attisdropped || (i < rows->ncolumns && kept->tts_isnull[i]);
		if (row->tts_isnull[i])
			continue;
		if (i < rows->ncolumns)
			row->tts_values[i] =
				column_value_from_text(column, TextDatumGetCString(kept->tts_values[i]));
		else
			row->tts_values[i] = getmissingattr(desc, i + 1, &row->tts_isnull[i]);
	}
	ExecStoreVirtualTuple(row);
}

/* By column, for those that are stored; NULL for the others. */
static ExprState **
prepare_generated(Relation shell, EState *estate)
{
	TupleDesc desc = RelationGetDescr(shell);
	ExprState **generated = palloc0(desc->natts * sizeof(ExprState *));

	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated == ATTRIBUTE_GENERATED_STORED)
			generated[i] = ExecPrepareExpr((Expr *) build_column_default(shell, i + 1), estate);
	return generated;
}

static bool
is_placed_by_hash(const DistTable *table)
{
	return !OidIsValid(table->parent) && !table->is_directory;
}

static int
partition_by_hash(const DistTable *table, TupleTableSlot *row)
{
	const Key *key = &table->keys[0];
	Datum *values = palloc(key->ncolumns * sizeof(Datum));
	bool *nulls = palloc(key->ncolumns * sizeof(bool));

	if (table->zone->npartitions == 1)
		return 0;
	for (int i = 0; i < key->ncolumns; i++)
		values[i] = slot_getattr(row, key->columns[i].attnum, &nulls[i]);
	return hash_partition(table->zone, key_hash(key, values, nulls, NULL));
}

static void
insert_rows(KeptRows *rows, Relation shell, Relation *leaves)
{
	const DistTable *table = dist_table_of(shell);
	EState *estate = CreateExecutorState();
	ExprContext *context = GetPerTupleExprContext(estate);
	ExprState **generated = prepare_generated(shell, estate);
	TupleTableSlot *kept = MakeSingleTupleTableSlot(rows->desc, &TTSOpsMinimalTuple);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(shell), &TTSOpsVirtual);

	context->ecxt_scantuple = row;
	while (tuplestore_gettupleslot(rows->store, true, false, kept))
	{
		MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
		int partition;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(kept);
		read_row(rows, kept, row);
		for (int i = 0; i < RelationGetNumberOfAttributes(shell); i++)
			if (generated[i] != NULL)
				row->tts_values[i] = ExecEvalExpr(generated[i], context, &row->tts_isnull[i]);
		partition = is_placed_by_hash(table) ? partition_by_hash(table, row)
											 : DatumGetInt32(kept->tts_values[rows->ncolumns]);
		if (leaves[partition] != NULL)
			simple_table_tuple_insert(leaves[partition], row);
		MemoryContextSwitchTo(caller);
		ResetExprContext(context);
	}
	ExecDropSingleTupleTableSlot(row);
	ExecDropSingleTupleTableSlot(kept);
	FreeExecutorState(estate);
}

void
kept_rows_restore(KeptRows *rows, const DistTable *table, const Bitmapset *partitions,
				  bool same_layout)
{
	Relation shell = table_open(table->relid, AccessExclusiveLock);
	Relation *leaves = palloc0(MAX_PARTITIONS * sizeof(Relation));
	ReindexParams params = {0};
	OwnerRights rights;
	List *indexes = NIL;
	ListCell *cell;

	if (!same_layout && !is_placed_by_hash(table))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("its chain has been laid out anew, so their partitions are not known"));
	check_convertible(rows, RelationGetDescr(shell));

	for (int p = -1; (p = bms_next_member(partitions, p)) >= 0;)
		leaves[p] = table_open(leaf_find(table, p), AccessExclusiveLock);
	rights = owner_rights_begin(shell);
	insert_rows(rows, shell, leaves);
	owner_rights_end(rights);
	tuplestore_end(rows->store);
	for (int p = -1; (p = bms_next_member(partitions, p)) >= 0;)
	{
		indexes = list_concat(indexes, RelationGetIndexList(leaves[p]));
		table_close(leaves[p], NoLock);
	}
	table_close(shell, NoLock);

	/* A build checks every kind of constraint that an index can have. */
	CommandCounterIncrement();
	foreach (cell, indexes)
	{
		rebuild_index(lfirst_oid(cell), &params);
		CommandCounterIncrement();
	}
}

/* What is asked of one column, beyond its table's constraints. */
typedef struct ColumnCheck
{
	bool needs_value;
	bool checks_type;
} ColumnCheck;

static bool
has_default(Relation shell, AttrNumber attnum)
{
	Node *value = strip_implicit_coercions(build_column_default(shell, attnum));

	return value != NULL && !(IsA(value, Const) && ((Const *) value)->constisnull);
}

/* ADD COLUMN may have given the rows a default that the catalog no longer tells. */
static ColumnCheck
column_check(Relation shell, AttrNumber attnum, bool is_new, bool domains_changed)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(shell), attnum - 1);

	if (column->attisdropped ||
		(column->attgenerated && column->attgenerated != ATTRIBUTE_GENERATED_STORED))
		return (ColumnCheck){0};
	return (ColumnCheck){column->attnotnull ||
							 (is_new && !column->attgenerated && has_default(shell, attnum)),
						 (is_new || domains_changed) && column->atttypid >= FirstNormalObjectId};
}

/* Input checks every domain, however deep in the value. */
static void
check_type(Form_pg_attribute column, Datum value, bool isnull)
{
	Oid output;
	bool varlena;

	getTypeOutputInfo(column->atttypid, &output, &varlena);
	(void) column_value_from_text(column, isnull ? NULL : OidOutputFunctionCall(output, value));
}

static void
check_row(Relation shell, TupleTableSlot *row, const ColumnCheck *columns, List *checks,
		  ExprState *bounds, ExprContext *context)
{
	TupleDesc desc = RelationGetDescr(shell);
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	ListCell *cell;

	for (int i = 0; i < desc->natts; i++)
	{
		if (columns[i].needs_value && row->tts_isnull[i])
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("some have no value for column \"%s\"",
						   NameStr(TupleDescAttr(desc, i)->attname)));
		if (columns[i].checks_type)
			check_type(TupleDescAttr(desc, i), row->tts_values[i], row->tts_isnull[i]);
	}

	context->ecxt_scantuple = row;
	if (!ExecCheck(bounds, context))
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("some are outside the partition's bounds"));
	foreach (cell, checks)
		if (!ExecCheck(lfirst(cell), context))
			ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
					errmsg("some violate check constraint \"%s\"",
						   desc->constr->check[foreach_current_index(cell)].ccname));
	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
}

/* In the order of the table's, with NULL for one that is not valid. */
static List *
prepare_checks(Relation shell, EState *estate)
{
	const TupleConstr *constraints = RelationGetDescr(shell)->constr;
	List *checks = NIL;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		Node *check = with_virtual_columns(stringToNode(constraints->check[i].ccbin), shell);

		checks = lappend(
			checks, constraints->check[i].ccvalid ? ExecPrepareExpr((Expr *) check, estate) : NULL);
	}
	return checks;
}

void
kept_rows_check(Oid relid, List *leaves, int old_columns, bool domains_changed)
{
	Relation shell = table_open(relid, AccessShareLock);
	ColumnCheck *columns = palloc(RelationGetNumberOfAttributes(shell) * sizeof(ColumnCheck));
	OwnerRights rights = owner_rights_begin(shell);
	EState *estate = CreateExecutorState();
	List *checks = prepare_checks(shell, estate);
	ExprState *bounds = ExecPrepareCheck(RelationGetPartitionQual(shell), estate);
	bool has_work = checks != NIL || bounds != NULL;
	ListCell *cell;

	for (int i = 0; i < RelationGetNumberOfAttributes(shell); i++)
	{
		columns[i] = column_check(shell, i + 1, i >= old_columns, domains_changed);
		has_work |= columns[i].needs_value || columns[i].checks_type;
	}
	foreach (cell, has_work ? leaves : NIL)
		for (LeafScan scan = leaf_scan_begin(lfirst_oid(cell)); leaf_scan_next(&scan);)
			check_row(shell, scan.slot, columns, checks, bounds, GetPerTupleExprContext(estate));
	FreeExecutorState(estate);
	owner_rights_end(rights);
	table_close(shell, NoLock);
}
