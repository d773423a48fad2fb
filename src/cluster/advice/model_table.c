/*
 * model_table.c
 *	  A distributed table as the advice sees it: its facts, and a layout that can be tried out.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/advice/internal.h"
#include "ddl/table/table.h"
#include "query/maintenance/maintenance.h"

static HeapTuple
column_statistics(Oid relid, AttrNumber attnum)
{
	return SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relid), Int16GetDatum(attnum),
						   BoolGetDatum(get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE));
}

static double
commonest_share_in(const ModelTable *table, AttrNumber attnum)
{
	HeapTuple tuple = column_statistics(table->relid, attnum);
	Form_pg_statistic form;
	AttStatsSlot common;
	double share;

	if (tuple == NULL)
		return 0;
	form = (Form_pg_statistic) GETSTRUCT(tuple);
	share = form->stanullfrac;
	if (get_attstatsslot(&common, tuple, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_NUMBERS))
	{
		share = Max(share, common.numbers[0]);
		free_attstatsslot(&common);
	}
	ReleaseSysCache(tuple);
	return share;
}

double
commonest_share(const ModelTable *table, List *key)
{
	double share = 1;
	ListCell *cell;

	foreach (cell, key)
	{
		double in_column = commonest_share_in(table, lfirst_int(cell));

		share = Min(share, in_column);
	}
	return share;
}

static bool
looks_unique(Oid relid, AttrNumber attnum)
{
	HeapTuple tuple = column_statistics(relid, attnum);
	bool unique;

	if (tuple == NULL)
		return false;
	unique = ((Form_pg_statistic) GETSTRUCT(tuple))->stadistinct == -1;
	ReleaseSysCache(tuple);
	return unique;
}

static void
add_unique_key(ModelTable *table, List *columns, Oid index, bool enforced)
{
	UniqueKey *key = palloc(sizeof(UniqueKey));

	*key = (UniqueKey){columns, index, enforced};
	table->unique_keys = lappend(table->unique_keys, key);
}

static void
read_index(ModelTable *table, Relation index)
{
	Form_pg_index form = index->rd_index;
	List *columns = NIL;

	/* Only the present key is known to suit an exclusion constraint. */
	table->may_change &= !form->indisexclusion;
	if (!form->indisunique || !form->indisvalid ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL) ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL))
		return;
	for (int i = 0; i < form->indnkeyatts; i++)
		columns = lappend_int(columns, form->indkey.values[i]);
	add_unique_key(table, columns, RelationGetRelid(index), true);

	/* Ignite's habit is a primary key of the row's own id and then its colocation key. */
	if (form->indisprimary && form->indnkeyatts > 1 &&
		looks_unique(table->relid, linitial_int(columns)))
		add_unique_key(table, list_make1_int(linitial_int(columns)), InvalidOid, false);
}

static bool
may_advise_on(Oid relid)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   owns_relation(relid, GetUserId());
}

static void
read_facts(ModelTable *table, const DistTable *dist)
{
	Relation shell = table_open(table->relid, NoLock);
	ListCell *cell;

	foreach (cell, dist->is_partitioned ? find_all_inheritors(table->relid, AccessShareLock, NULL)
										: list_make1_oid(table->relid))
		if (dist_table(lfirst_oid(cell)) != NULL)
			table->rows += size_estimate(dist_table(lfirst_oid(cell))).tuples;
	table->rows = Max(table->rows, 1);
	table->bytes = table->rows * get_relation_data_width(table->relid, NULL);
	table->may_change = may_advise_on(table->relid) && !shell->rd_rel->relispartition;
	foreach (cell, chained_tables(table->relid))
		add_unique_key(table, layout_of(placed_table(lfirst_oid(cell))).parent_key, InvalidOid,
					   true);
	foreach (cell, RelationGetIndexList(shell))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		read_index(table, index);
		index_close(index, AccessShareLock);
	}
	table_close(shell, NoLock);
}

ModelTable *
model_table_load(List **tables, int id)
{
	const DistTable *dist = dist_table_find(id);
	ModelTable *table;
	Relation shell;
	Layout layout;
	ListCell *cell;

	foreach (cell, *tables)
	{
		if (((ModelTable *) lfirst(cell))->id == id)
			return lfirst(cell);
	}
	shell = dist != NULL ? try_table_open(dist->relid, AccessShareLock) : NULL;
	if (shell == NULL)
		return NULL;

	/* It may have changed while its lock was awaited. */
	dist = placed_table(RelationGetRelid(shell));
	table_close(shell, NoLock);
	if (dist == NULL)
		return NULL;

	table = palloc0(sizeof(ModelTable));
	*table = (ModelTable){.relid = dist->relid, .id = id};
	*tables = lappend(*tables, table);
	read_facts(table, dist);

	/* They follow its layout, even if no statement has read them. */
	foreach (cell, chained_tables(table->relid))
		if (!get_rel_relispartition(lfirst_oid(cell)))
			(void) model_table_load(tables, placed_table(lfirst_oid(cell))->id);

	layout = layout_of(dist);
	if (OidIsValid(layout.parent))
		table->layout =
			(ModelLayout){.key = layout.key,
						  .parent = model_table_load(tables, dist_table(layout.parent)->id),
						  .parent_key = layout.parent_key};
	else
		(void) model_layout_hashed(&table->layout, table,
								   dist->zone->everywhere ? NULL : dist->zone, layout.key);
	return table;
}

const Zone *
model_zone(const ModelTable *table)
{
	while (table->layout.parent != NULL)
		table = table->layout.parent;
	return table->layout.zone;
}

bool
model_descends_from(const ModelTable *table, const ModelTable *ancestor)
{
	while (table != NULL && table != ancestor)
		table = table->layout.parent;
	return table != NULL;
}

static bool
may_be_key(const ModelTable *table, List *key)
{
	ListCell *cell;

	if (key == NIL || list_length(list_union_int(NIL, key)) != list_length(key))
		return false;
	foreach (cell, key)
	{
		/* A recorded column may have been dropped since. */
		HeapTuple column = SearchSysCacheAttNum(table->relid, lfirst_int(cell));
		const char *objection;

		if (column == NULL)
			return false;
		objection = key_column_objection((Form_pg_attribute) GETSTRUCT(column));
		ReleaseSysCache(column);
		if (objection != NULL)
			return false;
	}
	return true;
}

bool
model_layout_hashed(ModelLayout *layout, const ModelTable *table, const Zone *zone, List *key)
{
	ListCell *cell;

	*layout = (ModelLayout){.zone = zone, .key = key};
	if (!may_be_key(table, key))
		return false;
	foreach (cell, key)
	{
		KeyColumn column;

		key_column_init(&column, table->relid, lfirst_int(cell));
		layout->families = lappend_oid(layout->families, column.hash_family);
	}
	return true;
}

bool
model_layout_chained(ModelLayout *layout, const ModelTable *table, List *key, ModelTable *parent,
					 List *parent_key)
{
	ListCell *own;
	ListCell *referred;

	*layout = (ModelLayout){.key = key, .parent = parent, .parent_key = parent_key};
	if (!may_be_key(table, key) || !may_be_key(parent, parent_key) ||
		model_descends_from(parent, table) || !relation_is_shell(parent->relid) ||
		!may_advise_on(parent->relid))
		return false;
	forboth (own, key, referred, parent_key)
	{
		if (chain_column_objection(table->relid, lfirst_int(own), parent->relid,
								   lfirst_int(referred)) != NULL)
			return false;
	}
	return true;
}
