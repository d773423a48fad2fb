/*
 * table_rebuild.c
 *	  TRUNCATE, REINDEX and CLUSTER, which change leaves but no definition.
 *
 * TRUNCATE reaches the leaves through the shell's access method, so that it
 * happens between the BEFORE and the AFTER triggers.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"
#include "storage/directory/directory.h"
#include "storage/shell/shell.h"

/* For a lock that TRUNCATE can do without. */
#define CHAIN_PATIENCE_MS 50

bool
is_rebuild(const Node *statement)
{
	return IsA(statement, TruncateStmt) || IsA(statement, ReindexStmt) ||
		   IsA(statement, ClusterStmt);
}

/* The shells with the rows of the table that has this name, or an index of this name. */
static List *
named_table(RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (object_is_index(object_make(RelationRelationId, relid)))
		relid = IndexGetRelation(relid, true);
	return shells_of(relid);
}

/* In one schema, or in all. */
static List *
own_tables(const char *schema)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, dist_tables_all())
	{
		Oid relid = ((DistTable *) lfirst(cell))->relid;

		if (owns_relation(relid, GetUserId()) &&
			(!schema || get_rel_namespace(relid) == get_namespace_oid(schema, true)))
			relids = lappend_oid(relids, relid);
	}
	return relids;
}

static List *
subject_tables(const Node *statement)
{
	List *relids = NIL;
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
		return named_table(((const AlterTableStmt *) statement)->relation);
	if (IsA(statement, ClusterStmt))
	{
		const ClusterStmt *cluster = (const ClusterStmt *) statement;

		return cluster->relation ? named_table(cluster->relation) : own_tables(NULL);
	}
	if (IsA(statement, ReindexStmt))
	{
		const ReindexStmt *reindex = (const ReindexStmt *) statement;

		if (reindex->relation)
			return named_table(reindex->relation);
		if (reindex->kind == REINDEX_OBJECT_SYSTEM)
			return NIL;
		return own_tables(reindex->kind == REINDEX_OBJECT_SCHEMA ? reindex->name : NULL);
	}
	foreach (cell, ((const TruncateStmt *) statement)->relations)
		relids = list_concat(relids, named_table(lfirst(cell)));
	return relids;
}

static void
check_reindex_options(const ReindexStmt *statement, Oid relid)
{
	ListCell *cell;

	foreach (cell, statement->params)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "concurrently") == 0 && defGetBoolean(option))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot reindex distributed table \"%s\" concurrently", get_rel_name(relid)),
				errhint("Create a new index concurrently, and drop the old one."));
		if (strcmp(option->defname, "tablespace") == 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("REINDEX cannot move the indexes of distributed table \"%s\"",
						   get_rel_name(relid)),
					errhint("Use ALTER INDEX ... SET TABLESPACE."));
	}
}

void
rebuild_begin(const Node *statement)
{
	List *relids = subject_tables(statement);

	if (relids == NIL)
		return;
	if (IsA(statement, ReindexStmt))
		check_reindex_options((const ReindexStmt *) statement, linitial_oid(relids));
	ddl_lock_acquire();
}

static bool
reindexes(const ReindexStmt *statement, Oid index)
{
	return statement->kind != REINDEX_OBJECT_INDEX ||
		   list_member_oid(with_subtables(RangeVarGetRelid(statement->relation, NoLock, false)),
						   index);
}

static void
rebuild_leaves(const Node *statement, Oid relid)
{
	Relation shell = try_table_open(relid, AccessShareLock);
	List *indexes;
	ListCell *cell;

	if (!shell)
		return;
	indexes = RelationGetIndexList(shell);
	table_close(shell, NoLock);

	foreach (cell, indexes)
	{
		Oid index = lfirst_oid(cell);

		if (IsA(statement, ClusterStmt) && get_index_isclustered(index))
			leaves_cluster_everywhere(dist_table(relid), index);
		if (IsA(statement, ReindexStmt) && reindexes((const ReindexStmt *) statement, index))
		{
			leaves_reindex_everywhere(dist_table(relid), index);
			global_index_rebuild(relid, index);
		}
	}
}

void
rebuild_finish(const Node *statement)
{
	List *relids = subject_tables(statement);
	ListCell *cell;

	if (relids == NIL)
		return;

	/* A statement for many tables has committed since it began, and so has neither of these. */
	ddl_lock_acquire();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, relids)
		rebuild_leaves(statement, lfirst_oid(cell));
	PopActiveSnapshot();
}

static bool
all_are_blank(List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
		if (!leaves_are_blank_everywhere(lfirst(cell)))
			return false;
	return true;
}

/* The first look spares the users of a table with rows from queueing behind our lock. */
static bool
lock_if_blank(void *directory)
{
	List *members = chain_members(directory);
	ListCell *cell;

	if (!all_are_blank(members))
		return false;
	foreach (cell, members)
		table_lock_everywhere(lfirst(cell), AccessExclusiveLock);
	table_lock_everywhere(directory, AccessExclusiveLock);
	return all_are_blank(members);
}

static bool
all_are_locked(List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, ((DistTable *) lfirst(cell))->relid);
		if (!((DistTable *) lfirst(cell))->is_partitioned &&
			!lock_is_held(&tag, AccessExclusiveLock))
			return false;
	}
	return true;
}

/*
 * A chain's directory is emptied with the last of its tables.  Their locks keep writers out, and
 * the DDL lock new children.  A table whose rows were only deleted does not count as empty, since
 * an old snapshot needs the entries to find them.
 *
 * The user has not asked for a lock on the chain's other tables.  So we take one only if it is
 * free, and if no statement follows that could deadlock over it.  What stays is left to VACUUM.
 */
void
truncate_finish(const TruncateStmt *statement, bool is_last)
{
	List *ids = NIL;
	ListCell *cell;

	foreach (cell, with_truncate_cascade(subject_tables((const Node *) statement), statement))
		if (dist_table(lfirst_oid(cell)) != NULL)
			ids = list_concat_unique_int(ids, chain_directories(dist_table(lfirst_oid(cell))));
	if (ids == NIL)
		return;

	ddl_lock_acquire();

	/* A trigger may have written rows, whose entries would still pass for locked. */
	writes_hand_over();
	foreach (cell, ids)
	{
		const DistTable *directory = dist_table_by_id(lfirst_int(cell));

		if ((is_last || all_are_locked(chain_members(directory))) &&
			lock_attempt(lock_if_blank, unconstify(DistTable *, directory), CHAIN_PATIENCE_MS))
			leaves_truncate_everywhere(directory);
	}
}

static bool
index_has_validity(Oid index, bool valid)
{
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	return row && ((Form_pg_index) GETSTRUCT(row))->indisvalid == valid;
}

List *
invalid_indexes_note(const Node *statement)
{
	bool is_truncate = IsA(statement, TruncateStmt);
	List *invalid = NIL;
	List *relids;
	ListCell *table;

	if (!is_truncate && !IsA(statement, ClusterStmt) && !IsA(statement, AlterTableStmt))
		return NIL;
	relids = subject_tables(statement);
	if (is_truncate)
		relids = with_truncate_cascade(relids, (const TruncateStmt *) statement);

	foreach (table, relids)
	{
		Relation shell = try_table_open(lfirst_oid(table), AccessShareLock);
		ListCell *cell;

		if (!shell)
			continue;
		foreach (cell, dist_table_of(shell) ? RelationGetIndexList(shell) : NIL)
			if (index_has_validity(lfirst_oid(cell), false))
				invalid = lappend_oid(invalid, lfirst_oid(cell));
		table_close(shell, AccessShareLock);
	}
	return invalid;
}

void
invalid_indexes_follow(List *indexes)
{
	ListCell *cell;

	foreach (cell, indexes)
	{
		Oid index = lfirst_oid(cell);

		if (!index_has_validity(index, true) || !dist_table(IndexGetRelation(index, false)))
			continue;
		ddl_lock_acquire();
		leaves_reindex_everywhere(dist_table(IndexGetRelation(index, false)), index);
		global_index_rebuild(IndexGetRelation(index, false), index);
	}
}
