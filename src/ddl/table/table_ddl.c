/*
 * table_ddl.c
 *	  What a utility statement means for distributed tables and their leaves.
 *
 * The coordinator decides everything, from what the statement did to its own
 * shells, and tells the other nodes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/table/internal.h"
#include "storage/shell/shell.h"

/* What a statement did to a distributed table that is still there. */
typedef struct AlteredTable
{
	Oid relid;
	AttrNumber first_new_column;
	bool retyped;		   /* a key's column has another type */
	bool rehashed;		   /* a key's values stayed, but not their hashes */
	Tuplestorestate *rows; /* if it was rewritten */
} AlteredTable;

struct TableDdl
{
	Node *statement;
	bool is_last; /* its transaction ends with it */
	int mark;
	NewTable *new_table;
	CommandId first_command;
	List *changes;
	List *altered;
	List *invalid_indexes;
	List *dropped;	 /* ids */
	List *orphans;	 /* OIDs of the tables whose parent was dropped */
	List *inferred;	 /* OIDs of the tables whose parent may be dropped without CASCADE */
	List *relabeled; /* OIDs of the tables whose key has an enum with a renamed value */
};

/* Before the statement, since a dropped parent can no longer be looked at. */
static List *
children_free_to_lose_parent(Node *statement)
{
	const DropStmt *drop = (DropStmt *) statement;
	List *children = NIL;
	ListCell *cell;

	if (!IsA(statement, DropStmt) || drop->removeType != OBJECT_TABLE)
		return NIL;
	foreach (cell, drop->objects)
	{
		Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);

		if (relation_is_shell(relid))
			children = list_concat(children, inferred_children(relid));
	}
	return children;
}

TableDdl *
table_ddl_before(PlannedStmt **statement, ProcessUtilityContext context)
{
	Node *tree = (*statement)->utilityStmt;
	TableDdl *ddl;

	/* A part belongs to its statement, but the tables of CREATE SCHEMA have their own options. */
	if (context == PROCESS_UTILITY_SUBCOMMAND && !IsA(tree, CreateStmt))
		return NULL;
	if (IsA(tree, TransactionStmt) || serving_link() || !catalog_ready())
		return NULL;
	if (is_rebuild(tree))
		rebuild_begin(tree);
	else if (GetCommandLogLevel(tree) != LOGSTMT_DDL)
		return NULL;

	resolve_layout_conflicts(tree);
	subtables_prepare(tree);
	ddl = palloc0(sizeof(TableDdl));
	ddl->inferred = children_free_to_lose_parent(tree);
	ddl->invalid_indexes = invalid_indexes_note(tree);
	ddl->new_table = new_table_begin(statement);
	ddl->statement = (*statement)->utilityStmt;
	ddl->is_last = context == PROCESS_UTILITY_TOPLEVEL && !IsTransactionBlock();
	ddl->first_command = GetCurrentCommandId(false);
	ddl->mark = table_changes_mark();
	if (IsA(tree, AlterTableStmt))
		table_change_note(CHANGE_BEGUN, InvalidOid, 0);
	return ddl;
}

static bool
relation_exists(Oid relid)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid));
}

static void
refuse_access_method(Oid relid, const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("an access method cannot decide whether \"%s\" is distributed", get_rel_name(relid)),
		errhint("%s", hint));
}

static AlteredTable *
altered_table(TableDdl *ddl, Oid relid)
{
	AlteredTable *altered;
	ListCell *cell;

	foreach (cell, ddl->altered)
		if (((AlteredTable *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	altered = palloc0(sizeof(AlteredTable));
	altered->relid = relid;
	ddl->altered = lappend(ddl->altered, altered);
	return altered;
}

static const KeyColumn *
find_key_column(const DistTable *table, AttrNumber attnum)
{
	for (int k = 0; k < table->nplacing_keys; k++)
		for (int i = 0; i < table->keys[k].ncolumns; i++)
			if (table->keys[k].columns[i].attnum == attnum)
				return &table->keys[k].columns[i];
	return NULL;
}

/* ALTER TYPE skips the rewrite between types that are stored alike, but they may hash apart. */
static bool
changes_hash(const DistTable *table, const TableChange *change)
{
	const KeyColumn *column = find_key_column(table, change->attnum);

	if (!column || !OidIsValid(change->old_type))
		return false;
	return column->collation != change->old_collation ||
		   column->hash.fn_oid !=
			   lookup_type_cache(getBaseType(change->old_type), TYPECACHE_HASH_EXTENDED_PROC)
				   ->hash_extended_proc;
}

static void
read_change(TableDdl *ddl, const TableChange *change)
{
	Oid relid = change->relid;
	const DistTable *table;
	AlteredTable *altered;

	if (change->kind == CHANGE_INHERITED || change->kind == CHANGE_UNVALIDATED)
		return;
	if (get_rel_relkind(relid) == RELKIND_INDEX)
		relid = IndexGetRelation(relid, false);
	if (!relation_is_shell(relid))
	{
		if (change->kind == CHANGE_REWRITTEN &&
			table_rows(CATALOG_TABLE_BY_RELID, ObjectIdGetDatum(relid)) != NIL)
			refuse_access_method(relid, "Use colocate.undistribute().");
		return;
	}

	/* This fails if a key column was dropped. */
	table = dist_table(relid);
	if (!table)
		refuse_access_method(relid, "Use ZONE, COLOCATE BY or colocate.distribute().");
	if (table->is_directory)
		return;

	altered = altered_table(ddl, relid);
	if (change->kind == CHANGE_CREATED && altered->first_new_column == InvalidAttrNumber)
		altered->first_new_column = change->attnum;
	else if (change->kind == CHANGE_ALTERED)
	{
		altered->retyped |= find_key_column(table, change->attnum) != NULL &&
							get_atttype(relid, change->attnum) != change->old_type;
		altered->rehashed |= changes_hash(table, change);
	}
	else if (change->kind == CHANGE_REWRITTEN && IsA(ddl->statement, AlterTableStmt))
	{
		altered->rows = rewritten_rows_take(relid);
		if (!altered->rows)
			altered->rows = tuplestore_begin_heap(false, false, work_mem);
	}
}

static void
check_altered(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	Layout layout = layout_of(placed_table(relid));

	/* A parent that this statement dropped is dealt with later. */
	if (!relation_exists(layout.parent))
		layout.parent = InvalidOid;
	check_table(rel);
	check_layout(rel, &layout);
	table_close(rel, NoLock);
}

/* Some forms of ALTER TABLE, such as ADD UNIQUE USING INDEX, report no change of the table. */
static void
read_statement(TableDdl *ddl, const AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	AlterTableType first =
		statement->cmds ? linitial_node(AlterTableCmd, statement->cmds)->subtype : 0;
	ListCell *cell;

	/* These leave the other subtables alone, of which there may be many. */
	if (first == AT_AttachPartition || first == AT_DetachPartition ||
		first == AT_DetachPartitionFinalize)
		return;
	foreach (cell, with_subtables(relid))
	{
		read_change(ddl, &(TableChange){.kind = CHANGE_ALTERED, .relid = lfirst_oid(cell)});
		if (placed_table(lfirst_oid(cell)) && placed_table(lfirst_oid(cell))->is_partitioned)
			check_altered(lfirst_oid(cell));
	}
}

/* A parent's column can change its type without a rewrite, and so without its children. */
static void
check_children(Oid relid)
{
	ListCell *cell;

	foreach (cell, chained_tables(relid))
		if (relation_exists(lfirst_oid(cell)))
			check_altered(lfirst_oid(cell));
}

static void
find_dropped(TableDdl *ddl)
{
	List *rows = table_rows_all();
	ListCell *cell;

	foreach (cell, rows)
		if (!relation_exists(((TableRow *) lfirst(cell))->relid))
			ddl->dropped = lappend_int(ddl->dropped, ((TableRow *) lfirst(cell))->id);

	foreach (cell, rows)
	{
		const TableRow *row = lfirst(cell);

		if (!list_member_int(ddl->dropped, row->parent) || list_member_int(ddl->dropped, row->id))
			continue;

		/* pg_dump --clean drops a parent and its children in any order. */
		if (IsA(ddl->statement, DropStmt) && !session_is_restoring() &&
			((DropStmt *) ddl->statement)->behavior != DROP_CASCADE &&
			!list_member_oid(ddl->inferred, row->relid))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot drop the parent of table \"%s\"", get_rel_name(row->relid)),
					errdetail("Its rows are stored with their parent rows."),
					errhint("Use DROP ... CASCADE to keep the table and colocate it by hash."));
		ddl->orphans = lappend_oid(ddl->orphans, row->relid);
	}
}

/* An enum is hashed by its label. */
static void
check_enum_rename(TableDdl *ddl, const AlterEnumStmt *statement)
{
	Oid type = typenameTypeId(NULL, makeTypeNameFromNameList(statement->typeName));
	ListCell *cell;

	foreach (cell, dist_tables_all())
	{
		const DistTable *table = lfirst(cell);

		for (int i = 0; i < table->keys[0].ncolumns && table->zone->npartitions > 1; i++)
		{
			if (table->keys[0].columns[i].type != type || table->is_directory)
				continue;
			if (!key_is_chosen(table))
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot rename a value of type %s", format_type_be(type)),
						errdetail("Its values place the rows of table \"%s\".",
								  get_rel_name(table->relid)),
						errhint("Add the new value, and update the rows."));
			ddl->relabeled = list_append_unique_oid(ddl->relabeled, table->relid);
		}
	}
}

void
table_ddl_after(TableDdl *ddl)
{
	bool dropped = false;
	ListCell *cell;

	if (!ddl)
		return;
	ddl->changes = table_changes_take(ddl->mark);
	CommandCounterIncrement();
	if (!catalog_ready() || is_rebuild(ddl->statement))
		return;

	if (IsA(ddl->statement, AlterTableStmt))
		read_statement(ddl, (AlterTableStmt *) ddl->statement);
	if (IsA(ddl->statement, AlterEnumStmt) && ((AlterEnumStmt *) ddl->statement)->oldVal)
		check_enum_rename(ddl, (AlterEnumStmt *) ddl->statement);

	foreach (cell, ddl->changes)
	{
		dropped |= ((TableChange *) lfirst(cell))->kind == CHANGE_DROPPED;
		read_change(ddl, lfirst(cell));
	}
	if (dropped)
		find_dropped(ddl);
	foreach (cell, ddl->altered)
	{
		const AlteredTable *altered = lfirst(cell);

		check_altered(altered->relid);
		if (altered->retyped)
			check_children(altered->relid);
	}
}

static void
finish_drops(const TableDdl *ddl)
{
	ListCell *cell;

	foreach (cell, ddl->dropped)
		table_row_delete(lfirst_int(cell));
	if (ddl->dropped != NIL)
		directories_drop_unused();
}

/*
 * A deferrable index takes any row, and a rewrite queues no trigger to check it
 * later.  Building the index does check.
 */
static void
check_deferrable_indexes(Oid relid)
{
	Relation shell = table_open(relid, NoLock);
	List *indexes = RelationGetIndexList(shell);
	ListCell *cell;

	table_close(shell, NoLock);
	foreach (cell, indexes)
	{
		HeapTuple index = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!((Form_pg_index) GETSTRUCT(index))->indimmediate)
			leaves_reindex_everywhere(dist_table(relid), lfirst_oid(cell));
	}
}

/* Rewritten subtables may be chained to each other, and their old leaves are no longer readable. */
static void
finish_altered(List *tables)
{
	List *relids = NIL;
	List *rows = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		const AlteredTable *altered = lfirst(cell);

		if (!altered->rows)
			leaves_reconcile_on(cluster_get()->nodes, dist_table(altered->relid),
								altered->first_new_column);
		if (altered->rows || altered->rehashed)
		{
			relids = lappend_oid(relids, altered->relid);
			rows = lappend(rows, altered->rows);
		}
	}
	tables_store_again(relids, rows);

	foreach (cell, tables)
	{
		const AlteredTable *altered = lfirst(cell);

		if (list_member_oid(relids, altered->relid))
			check_deferrable_indexes(altered->relid);
		else
			global_indexes_reconcile(altered->relid);

		/* A volatile default has rewritten only this node's shell, and cleared missing values. */
		if (altered->rows && altered->first_new_column != InvalidAttrNumber)
			leaves_reconcile_on(cluster_get()->nodes, dist_table(altered->relid), 1);
	}
}

void
table_ddl_finish(TableDdl *ddl)
{
	ListCell *cell;

	if (!ddl || !catalog_ready())
		return;
	table_change_note(CHANGE_FINISHING, InvalidOid, 0);
	if (IsA(ddl->statement, TruncateStmt))
		truncate_finish((TruncateStmt *) ddl->statement, ddl->is_last);
	else if (is_rebuild(ddl->statement))
		rebuild_finish(ddl->statement);

	finish_drops(ddl);
	finish_altered(ddl->altered);
	invalid_indexes_follow(ddl->invalid_indexes);
	foreach (cell, foreign_keys_postponed(ddl->changes, ddl->first_command))
		foreign_key_validate(lfirst_oid(cell));
	foreach (cell, ddl->orphans)
		table_unchain(lfirst_oid(cell));
	foreach (cell, ddl->relabeled)
		table_store(lfirst_oid(cell), layout_of(dist_table(lfirst_oid(cell))));
	if (ddl->new_table)
		new_table_finish(ddl->new_table, ddl->changes);
	if (IsA(ddl->statement, AlterTableStmt))
		logged_table_finish((AlterTableStmt *) ddl->statement);
	foreach (cell, ddl->changes)
		if (((TableChange *) lfirst(cell))->kind == CHANGE_INHERITED)
			check_parents(((TableChange *) lfirst(cell))->relid);

	/* What was done here is in order already. */
	table_changes_take(ddl->mark);
}
