/*
 * maintenance.c
 *	  Takes the distributed tables out of VACUUM and ANALYZE statements.
 *
 * PostgreSQL runs the statement first, on the other tables, and so checks the
 * options and the transaction state as it always does.  It must not analyze a
 * shell, which it would record as empty.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "commands/vacuum.h"
#include "nodes/makefuncs.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "query/maintenance/internal.h"
#include "storage/leaf/leaf.h"

/*
 * Stands for a distributed table in the list that PostgreSQL gets, which must
 * not become empty.  This OID is never a relation's, and PostgreSQL passes over
 * it in silence as it does over one just dropped.
 */
#define NO_RELATION PG_CATALOG_NAMESPACE

typedef struct WorkItem
{
	int table_id;
	List *columns;
} WorkItem;

typedef struct Work
{
	bits32 options; /* VACOPT_* */
	List *ordinary; /* VacuumRelations that are left to PostgreSQL */
	List *items;	/* a WorkItem for each distributed table */
	bool found_distributed;
	bool own_transactions;
} Work;

static bool
option_is_on(const VacuumStmt *stmt, const char *name)
{
	bool on = false;
	ListCell *cell;

	foreach (cell, stmt->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			on = defGetBoolean(lfirst(cell));
	return on;
}

static bits32
read_options(const VacuumStmt *stmt)
{
	bits32 options = 0;

	if (stmt->is_vacuumcmd)
		options |= VACOPT_VACUUM;
	if (!stmt->is_vacuumcmd || option_is_on(stmt, "analyze"))
		options |= VACOPT_ANALYZE;
	if (option_is_on(stmt, "full"))
		options |= VACOPT_FULL;
	if (option_is_on(stmt, "verbose"))
		options |= VACOPT_VERBOSE;
	if (option_is_on(stmt, "skip_locked"))
		options |= VACOPT_SKIP_LOCKED;
	return options;
}

/* Warns as PostgreSQL does if the answer is no. */
static bool
may_maintain(Oid relid, bits32 options)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool allowed;

	if (!HeapTupleIsValid(tuple))
		return false;
	allowed = vacuum_is_permitted_for_relation(relid, (Form_pg_class) GETSTRUCT(tuple), options);
	ReleaseSysCache(tuple);
	return allowed;
}

static void
add_table(Work *work, const DistTable *table, List *columns)
{
	WorkItem *item;

	/* The column list goes along so that PostgreSQL refuses it for a VACUUM without ANALYZE. */
	if (!work->found_distributed || columns != NIL)
		work->ordinary = lappend(work->ordinary, makeVacuumRelation(NULL, NO_RELATION, columns));
	work->found_distributed = true;

	/* A directory is vacuumed with its table, and no plan reads it. */
	if (table->is_directory || !may_maintain(table->relid, work->options))
		return;

	item = palloc(sizeof(WorkItem));
	item->table_id = table->id;
	item->columns = columns;
	work->items = lappend(work->items, item);
}

static void
add_named_tables(Work *work, List *relations)
{
	ListCell *cell;

	foreach (cell, relations)
	{
		VacuumRelation *named = lfirst_node(VacuumRelation, cell);
		Oid relid = named->relation ? RangeVarGetRelid(named->relation, NoLock, true) : named->oid;
		const DistTable *table = OidIsValid(relid) ? placed_table(relid) : NULL;
		ListCell *member;

		if (table == NULL)
			work->ordinary = lappend(work->ordinary, named);
		else if (named->relation == NULL ||
				 !maintenance_recurses(named->relation, table->is_partitioned))
			add_table(work, table, named->va_cols);
		else
			foreach (member, with_subtables(relid))
				if ((table = placed_table(lfirst_oid(member))) != NULL)
					add_table(work, table, named->va_cols);
	}
}

static void
add_all_tables(Work *work)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(classes, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
		const DistTable *table;

		if (class->relkind != RELKIND_RELATION && class->relkind != RELKIND_MATVIEW &&
			class->relkind != RELKIND_PARTITIONED_TABLE)
			continue;

		table = placed_table(class->oid);
		if (table != NULL)
			add_table(work, table, NIL);
		else if (!OidIsValid(leaf_parent(class->oid)))
			work->ordinary = lappend(work->ordinary, makeVacuumRelation(NULL, class->oid, NIL));
	}
	table_endscan(scan);
	table_close(classes, AccessShareLock);
}

/* Lets go of the last table's locks, if the statement is free to commit. */
static void
begin_step(const Work *work)
{
	MemoryContext statement = CurrentMemoryContext;

	if (!work->own_transactions)
		return;
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
	StartTransactionCommand();
	MemoryContextSwitchTo(statement);
}

/* The table's id and those of its directories; NIL if it has no leaves, or has been dropped. */
static List *
with_directories(int table_id)
{
	const DistTable *table = dist_table_find(table_id);
	List *ids;
	ListCell *cell;

	if (table == NULL || table->is_partitioned)
		return NIL;
	ids = list_make1_int(table_id);
	foreach (cell, directory_rows(table->id))
		ids = lappend_int(ids, ((TableRow *) lfirst(cell))->id);
	return ids;
}

/* Returns the ids of the directories. */
static List *
vacuum_chains(const Work *work)
{
	MemoryContext statement = CurrentMemoryContext;
	List *ids = NIL;
	ListCell *cell;

	foreach (cell, work->items)
	{
		const DistTable *table = dist_table_find(((WorkItem *) lfirst(cell))->table_id);

		if (table != NULL)
			ids = list_concat_unique_int(ids, chain_directories(table));
	}
	foreach (cell, ids)
	{
		ChainVacuum vacuum = {.directory = lfirst_int(cell), .options = work->options};

		while (!vacuum.done)
		{
			begin_step(work);
			XactIsoLevel = XACT_READ_COMMITTED;
			MemoryContextSwitchTo(TopTransactionContext);
			PushActiveSnapshot(GetTransactionSnapshot());
			chain_vacuum_step(&vacuum);
			PopActiveSnapshot();
			MemoryContextSwitchTo(statement);
		}
	}
	return ids;
}

static void
vacuum_tables(const Work *work, List *options)
{
	List *chains = vacuum_chains(work);
	List *ids = NIL;
	ListCell *cell;

	foreach (cell, work->items)
		ids = list_concat(ids, with_directories(((WorkItem *) lfirst(cell))->table_id));

	if (!(work->options & VACOPT_FULL))
	{
		/*
		 * PostgreSQL's part has ended in vac_update_datfrozenxid(), whose lock lasts until we
		 * commit.  The backend that vacuums this node's leaves needs the same lock, and would wait
		 * for us while we wait for its reply.
		 */
		begin_step(work);
		vacuum_leaves(list_concat_unique_int(ids, chains), options);
		return;
	}
	foreach (cell, ids)
	{
		begin_step(work);
		rewrite_leaves(lfirst_int(cell), work->options);
	}
}

static void
maintain_tables(const Work *work, List *options)
{
	ListCell *cell;

	if (work->options & VACOPT_VACUUM)
		vacuum_tables(work, options);

	foreach (cell, work->items)
	{
		WorkItem *item = lfirst(cell);

		begin_step(work);
		stats_refresh(item->table_id, work->options, item->columns);
	}

	/* The next statement of a pipeline must not find itself in the last step's transaction. */
	if (work->own_transactions)
		MyXactFlags |= XACT_FLAGS_NEEDIMMEDIATECOMMIT;
}

/* Returns the statement that is left for PostgreSQL. */
static PlannedStmt *
divide_work(Work *work, PlannedStmt *plan, bool top_level)
{
	VacuumStmt *stmt = castNode(VacuumStmt, plan->utilityStmt);

	work->options = read_options(stmt);
	if (stmt->rels != NIL)
		add_named_tables(work, stmt->rels);
	else if (!option_is_on(stmt, "only_database_stats"))
		add_all_tables(work);
	if (!work->found_distributed)
		return plan;

	work->own_transactions =
		stmt->is_vacuumcmd || (list_length(work->items) > 1 && !IsInTransactionBlock(top_level));

	plan = copyObject(plan);
	castNode(VacuumStmt, plan->utilityStmt)->rels = work->ordinary;
	return plan;
}

void
maintenance_utility(UtilityCall *call)
{
	MemoryContext caller = CurrentMemoryContext;
	Node *stmt = call->statement->utilityStmt;
	Work work = {0};

	if (!IsA(stmt, VacuumStmt))
	{
		utility_call_continue(call);
		size_restore_after(stmt);
		return;
	}

	/* A statement that may commit is at top level, where memory is the portal's. */
	if (catalog_ready())
		call->statement =
			divide_work(&work, call->statement, call->context == PROCESS_UTILITY_TOPLEVEL);
	utility_call_continue(call);

	MemoryContextSwitchTo(caller);
	if (work.items != NIL)
		maintain_tables(&work, ((VacuumStmt *) stmt)->options);
}
