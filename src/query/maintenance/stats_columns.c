/*
 * stats_columns.c
 *	  From a sample to pg_statistic, by the routines that ANALYZE uses.
 *
 * PostgreSQL exports each type's analysis but not the code that drives it,
 * which accepts a sample from elsewhere only for a foreign table.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "statistics/statistics.h"
#include "utils/array.h"
#include "utils/attoptcache.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "query/maintenance/internal.h"

/* The least that ANALYZE asks for, whatever the targets. */
#define MIN_SAMPLE_ROWS 100

typedef struct IndexAnalysis
{
	Oid oid;
	List *predicate;
	List *expressions;
	List *columns; /* a VacAttrStats for each expression */
	double fraction;
} IndexAnalysis;

struct Analysis
{
	Relation shell;
	bool inherited;
	int ncolumns;
	VacAttrStats **columns;
	List *indexes;
};

/* Returns false if the target is zero. */
static bool
take_statistics_target(VacAttrStats *stats, Relation rel, AttrNumber attnum)
{
	HeapTuple attribute = SearchSysCacheCopyAttNum(RelationGetRelid(rel), attnum);
	bool isnull;
	Datum datum = SysCacheGetAttr(ATTNUM, attribute, Anum_pg_attribute_attstattarget, &isnull);
	int target = isnull ? -1 : DatumGetInt16(datum);

	set_statistics_target(stats, (Form_pg_attribute) GETSTRUCT(attribute), target);
	return target != 0;
}

/* Returns NULL if the column is to have no statistics. */
static VacAttrStats *
prepare_column(Relation rel, AttrNumber attnum, Oid type, int32 typmod, Oid collation)
{
	VacAttrStats *stats = palloc0(sizeof(VacAttrStats));
	HeapTuple type_tuple;
	bool usable;

	if (!take_statistics_target(stats, rel, attnum))
		return NULL;

	type_tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));
	if (!HeapTupleIsValid(type_tuple))
		elog(ERROR, "cache lookup failed for type %u", type);

	stats->attrtype = (Form_pg_type) GETSTRUCT(type_tuple);
	stats->attrtypid = type;
	stats->attrtypmod = typmod;
	stats->attrcollid = collation;
	stats->anl_context = CurrentMemoryContext;
	stats->tupattnum = attnum;

	/* A slot holds values of the column's type, unless the type's routine says otherwise. */
	for (int slot = 0; slot < STATISTIC_NUM_SLOTS; slot++)
	{
		stats->statypid[slot] = type;
		get_typlenbyvalalign(type, &stats->statyplen[slot], &stats->statypbyval[slot],
							 &stats->statypalign[slot]);
	}

	usable =
		OidIsValid(stats->attrtype->typanalyze)
			? DatumGetBool(OidFunctionCall1(stats->attrtype->typanalyze, PointerGetDatum(stats)))
			: std_typanalyze(stats);
	return usable && stats->compute_stats != NULL && stats->minrows > 0 ? stats : NULL;
}

static List *
named_attnums(Relation shell, List *columns)
{
	List *attnums = NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		const char *name = strVal(lfirst(cell));
		int attnum = attnameAttNum(shell, name, false);

		if (attnum == InvalidAttrNumber)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of relation \"%s\" does not exist", name,
						   RelationGetRelationName(shell)));
		if (list_member_int(attnums, attnum))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("column \"%s\" of relation \"%s\" appears more than once", name,
						   RelationGetRelationName(shell)));
		attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}

static IndexAnalysis *
prepare_index(Oid oid, bool with_expressions)
{
	IndexAnalysis *analysis = palloc0(sizeof(IndexAnalysis));
	Relation index = index_open(oid, AccessShareLock);
	List *expressions = with_expressions ? RelationGetIndexExpressions(index) : NIL;

	analysis->oid = oid;
	analysis->predicate = RelationGetIndexPredicate(index);
	analysis->fraction = 1;

	for (int i = 0; expressions != NIL; i++)
	{
		Node *expression = linitial(expressions);
		Oid collation = index->rd_indcollation[i];
		VacAttrStats *stats;

		if (index->rd_index->indkey.values[i] != InvalidAttrNumber)
			continue;
		expressions = list_delete_first(expressions);

		stats = prepare_column(index, i + 1, exprType(expression), exprTypmod(expression),
							   OidIsValid(collation) ? collation : exprCollation(expression));
		if (stats != NULL)
		{
			analysis->expressions = lappend(analysis->expressions, expression);
			analysis->columns = lappend(analysis->columns, stats);
		}
	}
	index_close(index, NoLock);
	return analysis;
}

Analysis *
analysis_prepare(Relation shell, List *columns, bool inherited)
{
	TupleDesc desc = RelationGetDescr(shell);
	Analysis *analysis = palloc0(sizeof(Analysis));
	List *named = named_attnums(shell, columns);
	ListCell *cell;

	analysis->shell = shell;
	analysis->inherited = inherited;
	analysis->columns = palloc(desc->natts * sizeof(VacAttrStats *));
	for (AttrNumber attnum = 1; attnum <= desc->natts; attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, attnum - 1);
		bool stored = !column->attgenerated || column->attgenerated == ATTRIBUTE_GENERATED_STORED;
		VacAttrStats *stats;

		if (column->attisdropped || !stored || (named != NIL && !list_member_int(named, attnum)))
			continue;
		stats = prepare_column(shell, attnum, column->atttypid, column->atttypmod,
							   column->attcollation);
		if (stats != NULL)
			analysis->columns[analysis->ncolumns++] = stats;
	}

	foreach (cell, inherited ? NIL : RelationGetIndexList(shell))
		if (get_index_isvalid(lfirst_oid(cell)))
			analysis->indexes =
				lappend(analysis->indexes, prepare_index(lfirst_oid(cell), columns == NIL));
	return analysis;
}

int
analysis_rows_wanted(const Analysis *analysis)
{
	int wanted = ComputeExtStatisticsRows(analysis->shell, analysis->ncolumns, analysis->columns);
	ListCell *index;
	ListCell *column;

	for (int i = 0; i < analysis->ncolumns; i++)
		wanted = Max(wanted, analysis->columns[i]->minrows);
	foreach (index, analysis->indexes)
		foreach (column, ((IndexAnalysis *) lfirst(index))->columns)
			wanted = Max(wanted, ((VacAttrStats *) lfirst(column))->minrows);
	return Max(wanted, MIN_SAMPLE_ROWS);
}

static void
fill_slot(const VacAttrStats *stats, int slot, Datum *values, bool *nulls)
{
	int numbers_at = Anum_pg_statistic_stanumbers1 - 1 + slot;
	int values_at = Anum_pg_statistic_stavalues1 - 1 + slot;

	values[Anum_pg_statistic_stakind1 - 1 + slot] = Int16GetDatum(stats->stakind[slot]);
	values[Anum_pg_statistic_staop1 - 1 + slot] = ObjectIdGetDatum(stats->staop[slot]);
	values[Anum_pg_statistic_stacoll1 - 1 + slot] = ObjectIdGetDatum(stats->stacoll[slot]);

	nulls[numbers_at] = stats->numnumbers[slot] == 0;
	if (!nulls[numbers_at])
	{
		Datum *numbers = palloc(stats->numnumbers[slot] * sizeof(Datum));

		for (int i = 0; i < stats->numnumbers[slot]; i++)
			numbers[i] = Float4GetDatum(stats->stanumbers[slot][i]);
		values[numbers_at] = PointerGetDatum(construct_array(
			numbers, stats->numnumbers[slot], FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));
	}

	nulls[values_at] = stats->numvalues[slot] == 0;
	if (!nulls[values_at])
		values[values_at] = PointerGetDatum(construct_array(
			stats->stavalues[slot], stats->numvalues[slot], stats->statypid[slot],
			stats->statyplen[slot], stats->statypbyval[slot], stats->statypalign[slot]));
}

static void
store_column(Oid relid, bool inherited, const VacAttrStats *stats)
{
	Relation statistic = table_open(StatisticRelationId, RowExclusiveLock);
	Datum values[Natts_pg_statistic] = {
		[Anum_pg_statistic_starelid - 1] = ObjectIdGetDatum(relid),
		[Anum_pg_statistic_staattnum - 1] = Int16GetDatum(stats->tupattnum),
		[Anum_pg_statistic_stainherit - 1] = BoolGetDatum(inherited),
		[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum(stats->stanullfrac),
		[Anum_pg_statistic_stawidth - 1] = Int32GetDatum(stats->stawidth),
		[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(stats->stadistinct),
	};
	bool nulls[Natts_pg_statistic] = {0};
	HeapTuple old = SearchSysCacheCopy3(STATRELATTINH, ObjectIdGetDatum(relid),
										Int16GetDatum(stats->tupattnum), BoolGetDatum(inherited));
	HeapTuple new;

	for (int slot = 0; slot < STATISTIC_NUM_SLOTS; slot++)
		fill_slot(stats, slot, values, nulls);
	new = heap_form_tuple(RelationGetDescr(statistic), values, nulls);

	if (HeapTupleIsValid(old))
		CatalogTupleUpdate(statistic, &old->t_self, new);
	else
		CatalogTupleInsert(statistic, new);
	table_close(statistic, RowExclusiveLock);
}

static void
compute_column(Oid relid, bool inherited, VacAttrStats *stats, AnalyzeAttrFetchFunc fetch,
			   int nrows, double total_rows)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "analyze column", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	AttributeOpts *options = get_attribute_options(relid, stats->tupattnum);
	float8 distinct = options == NULL ? 0
					  : inherited	  ? options->n_distinct_inherited
									  : options->n_distinct;

	stats->compute_stats(stats, fetch, nrows, total_rows);
	if (distinct != 0)
		stats->stadistinct = distinct;
	if (stats->stats_valid)
		store_column(relid, inherited, stats);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static Datum
fetch_column(VacAttrStatsP stats, int row, bool *isnull)
{
	return heap_getattr(stats->rows[row], stats->tupattnum, stats->tupDesc, isnull);
}

static Datum
fetch_expression(VacAttrStatsP stats, int row, bool *isnull)
{
	*isnull = stats->exprnulls[row];
	return stats->exprvals[row];
}

static void
evaluate_expression(VacAttrStats *stats, int row, ExprState *expression, ExprContext *context)
{
	Datum value = ExecEvalExprSwitchContext(expression, context, &stats->exprnulls[row]);

	if (!stats->exprnulls[row])
		stats->exprvals[row] = datumCopy(value, stats->attrtype->typbyval, stats->attrtype->typlen);
}

/* Evaluates the expressions for the rows that the index covers, and returns how many it does. */
static int
evaluate_index(IndexAnalysis *index, EState *estate, TupleDesc desc, HeapTuple *rows, int nrows)
{
	ExprContext *context = GetPerTupleExprContext(estate);
	ExprState *predicate = ExecPrepareQual(index->predicate, estate);
	List *expressions = ExecPrepareExprList(index->expressions, estate);
	ListCell *column;
	ListCell *expression;
	int covered = 0;

	foreach (column, index->columns)
	{
		VacAttrStats *stats = lfirst(column);

		stats->exprvals = palloc0(nrows * sizeof(Datum));
		stats->exprnulls = palloc(nrows * sizeof(bool));
		stats->rowstride = 1;
	}

	context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	for (int row = 0; row < nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		ExecStoreHeapTuple(rows[row], context->ecxt_scantuple, false);
		if (!ExecQual(predicate, context))
			continue;
		forboth (column, index->columns, expression, expressions)
			evaluate_expression(lfirst(column), covered, lfirst(expression), context);
		covered++;
	}
	ExecDropSingleTupleTableSlot(context->ecxt_scantuple);
	return covered;
}

static void
compute_index(IndexAnalysis *index, TupleDesc desc, HeapTuple *rows, int nrows, double total_rows)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	int covered = evaluate_index(index, estate, desc, rows, nrows);
	ListCell *cell;

	index->fraction = (double) covered / nrows;
	if (covered > 0)
		foreach (cell, index->columns)
			compute_column(index->oid, false, lfirst(cell), fetch_expression, covered,
						   ceil(index->fraction * total_rows));

	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

void
analysis_run(Analysis *analysis, HeapTuple *rows, int nrows, double total_rows)
{
	Relation shell = analysis->shell;
	ListCell *cell;

	/* As in PostgreSQL, an empty table keeps the statistics that it had. */
	if (nrows == 0)
		return;

	for (int i = 0; i < analysis->ncolumns; i++)
	{
		VacAttrStats *stats = analysis->columns[i];

		stats->rows = rows;
		stats->tupDesc = RelationGetDescr(shell);
		compute_column(RelationGetRelid(shell), analysis->inherited, stats, fetch_column, nrows,
					   total_rows);
	}

	foreach (cell, analysis->indexes)
	{
		IndexAnalysis *index = lfirst(cell);

		if (index->predicate != NIL || index->expressions != NIL)
			compute_index(index, RelationGetDescr(shell), rows, nrows, total_rows);
	}

	BuildRelationExtStatistics(shell, analysis->inherited, total_rows, nrows, rows,
							   analysis->ncolumns, analysis->columns);
}

double
analysis_index_fraction(const Analysis *analysis, Oid index)
{
	ListCell *cell;

	foreach (cell, analysis->indexes)
		if (((IndexAnalysis *) lfirst(cell))->oid == index)
			return ((IndexAnalysis *) lfirst(cell))->fraction;
	return 1;
}
