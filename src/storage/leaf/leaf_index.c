/*
 * leaf_index.c
 *	  Gives this node's leaves the indexes of their shells, at once or concurrently.
 *
 * A clone depends on its original, so it needs no code to drop it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "storage/bufmgr.h"
#include "storage/leaf/internal.h"

/* A variable-length field of the index's pg_index row, or zero. */
static Datum
index_field(Relation index, int field)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, field, &isnull);

	return isnull ? (Datum) 0 : value;
}

static Node *
stored_tree(Relation index, int field)
{
	Datum tree = index_field(index, field);

	return tree ? stringToNode(TextDatumGetCString(tree)) : NULL;
}

static Datum
index_options(Relation index)
{
	HeapTuple row = class_row(RelationGetRelid(index));
	bool isnull;
	Datum options = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &isnull);

	return isnull ? (Datum) 0 : options;
}

static IndexInfo *
describe_index(Relation index, bool concurrently)
{
	IndexInfo *info = BuildIndexInfo(index);

	/* The relation cache has them as the planner simplified them. */
	info->ii_Expressions = (List *) stored_tree(index, Anum_pg_index_indexprs);
	info->ii_Predicate = make_ands_implicit((Expr *) stored_tree(index, Anum_pg_index_indpred));
	info->ii_Concurrent = concurrently;
	info->ii_ReadyForInserts = !concurrently;
	return info;
}

Oid
index_copy(Relation original, Relation table, const char *name, bool concurrently)
{
	IndexInfo *info = describe_index(original, concurrently);
	oidvector *classes = (oidvector *) index_field(original, Anum_pg_index_indclass);
	int2vector *order = (int2vector *) index_field(original, Anum_pg_index_indoption);
	Datum *class_options = palloc0(info->ii_NumIndexAttrs * sizeof(Datum));
	List *names = NIL;
	bits16 flags = 0;
	bits16 constraint_flags = 0;
	bool is_empty = !concurrently && original->rd_rel->relam == BTREE_AM_OID &&
					RelationGetNumberOfBlocks(table) == 0;
	Oid copy;

	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
	{
		names = lappend(names, get_attname(RelationGetRelid(original), i + 1, false));
		class_options[i] = get_attoptions(RelationGetRelid(original), i + 1);
	}
	if (original->rd_index->indisprimary)
		flags |= INDEX_CREATE_IS_PRIMARY;
	if (concurrently)
		flags |= INDEX_CREATE_CONCURRENT | INDEX_CREATE_SKIP_BUILD;
	if (is_empty)
		flags |= INDEX_CREATE_SKIP_BUILD;

	/* The operators of an exclusion constraint are kept in pg_constraint alone. */
	if (original->rd_index->indisexclusion)
	{
		flags |= INDEX_CREATE_ADD_CONSTRAINT;
		constraint_flags |= index_overlap_flags(info);
	}

	copy = create_index(table, name, info, names, original->rd_rel->relam,
						original->rd_rel->reltablespace, original->rd_indcollation, classes->values,
						class_options, order->values, index_options(original), flags,
						constraint_flags);
	if (is_empty)
	{
		Relation index = index_open(copy, AccessExclusiveLock);

		empty_btree_write(index);
		index_close(index, NoLock);
	}
	return copy;
}

void
reconcile_flags(Oid clone, Oid index)
{
	Form_pg_index wanted =
		(Form_pg_index) GETSTRUCT(SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index)));
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(clone));
	Form_pg_index form = (Form_pg_index) GETSTRUCT(row);
	Relation indexes;

	if (form->indimmediate == wanted->indimmediate && form->indisprimary == wanted->indisprimary)
		return;
	form->indimmediate = wanted->indimmediate;
	form->indisprimary = wanted->indisprimary;
	indexes = table_open(IndexRelationId, RowExclusiveLock);
	CatalogTupleUpdate(indexes, &row->t_self, row);
	table_close(indexes, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(form->indrelid);
	CommandCounterIncrement();
}

/* Even describing an index evaluates its expressions, which are the owner's code. */
static Oid
copy_as_owner(Relation original, Relation table, bool concurrently)
{
	OwnerRights rights = owner_rights_begin(table);
	Oid clone = index_copy(original, table, RelationGetRelationName(original), concurrently);

	owner_rights_end(rights);
	return clone;
}

void
leaf_index_create(Oid index, Oid leaf, bool concurrently)
{
	Relation table = table_open(leaf, concurrently ? ShareUpdateExclusiveLock : ShareLock);
	Relation original = index_open(index, AccessShareLock);
	Oid clone = copy_as_owner(original, table, concurrently);
	ObjectAddress constraint;

	tie_relation(clone, index, DEPENDENCY_AUTO);
	reconcile_flags(clone, index);
	ObjectAddressSet(constraint, ConstraintRelationId, get_index_constraint(clone));
	if (OidIsValid(constraint.objectId))
	{
		ObjectAddress referenced;

		ObjectAddressSet(referenced, RelationRelationId, index);
		recordDependencyOn(&constraint, &referenced, DEPENDENCY_AUTO);
		CommandCounterIncrement();
	}
	index_close(original, NoLock);
	table_close(table, NoLock);
}

/*
 * The phases by which an index comes or goes without blocking writers are those of PostgreSQL's own
 * CONCURRENTLY, taken for all leaves at once.  Plans are made by the shell's index and run on its
 * clones, so it must be valid only while every clone is.  Each phase changes them all in one
 * transaction.
 */

/*
 * Waits for the transactions that hold a lock in conflict with this one.  They may have read the
 * list of indexes before the last phase committed, and would go on by the old one.
 */
static void
await_lockers(Oid shell, LOCKMODE lock)
{
	List *tags = NIL;
	ListCell *cell;

	foreach (cell, lappend_oid(leaf_clones(shell), shell))
	{
		LOCKTAG *tag = palloc(sizeof(LOCKTAG));

		SET_LOCKTAG_RELATION(*tag, MyDatabaseId, lfirst_oid(cell));
		tags = lappend(tags, tag);
	}
	InvalidateCatalogSnapshot();
	WaitForLockersMultiple(tags, lock, false);
}

/*
 * The index lacks the rows that were deleted before it was validated, so it must not become valid
 * while a snapshot may show them.  This backend gives up its own snapshots first, or two builds
 * would wait for each other in WaitForOlderSnapshots().
 */
static void
await_snapshots(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TransactionId limit = snapshot->xmin;

	UnregisterSnapshot(snapshot);
	InvalidateCatalogSnapshot();
	WaitForOlderSnapshots(limit, false);
}

bool
index_is_ready(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	return row != NULL && ((Form_pg_index) GETSTRUCT(row))->indisready;
}

static void
advance(IndexPhase phase, Oid index, bool is_clone)
{
	Oid table = IndexGetRelation(index, false);

	LockRelationOid(table, ShareUpdateExclusiveLock);
	PushActiveSnapshot(GetLatestSnapshot());
	if (phase == (is_clone ? PHASE_BUILD : PHASE_SET_READY) && !index_is_ready(index))
		index_concurrently_build(table, index);
	CommandCounterIncrement();

	if (phase == PHASE_VALIDATE && is_clone)
		validate_index(table, index, GetActiveSnapshot());
	else if (phase == PHASE_SET_VALID)
		index_set_state_flags(index, INDEX_CREATE_SET_VALID);
	else if (phase == PHASE_CLEAR_VALID)
		index_set_state_flags(index, INDEX_DROP_CLEAR_VALID);
	else if (phase == PHASE_SET_DEAD)
		index_concurrently_set_dead(table, index);
	PopActiveSnapshot();
	CacheInvalidateRelcacheByRelid(table);
}

static void
drop_index(Oid index)
{
	ObjectAddress address;

	ObjectAddressSet(address, RelationRelationId, index);
	PushActiveSnapshot(GetLatestSnapshot());
	performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_CONCURRENT_LOCK);
	PopActiveSnapshot();
}

void
index_phase_run(IndexPhase phase, Oid shell, Oid index)
{
	ListCell *cell;

	if (phase == PHASE_SET_READY &&
		list_length(leaf_clones(index)) != list_length(leaf_clones(shell)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the table's replicas changed during the concurrent build of index \"%s\"",
					   get_rel_name(index)),
				errhint("Drop or reindex it."));

	if (phase == PHASE_AWAIT_WRITERS)
		await_lockers(shell, ShareLock);
	else if (phase == PHASE_AWAIT_USERS)
		await_lockers(shell, AccessExclusiveLock);
	else if (phase == PHASE_AWAIT_SNAPSHOTS)
		await_snapshots();
	else if (phase == PHASE_DROP)
		drop_index(index);
	else
	{
		foreach (cell, leaf_clones(index))
			advance(phase, lfirst_oid(cell), true);
		advance(phase, index, false);
	}
}
