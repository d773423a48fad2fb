/*
 * empty_index.c
 *	  Builds the B-trees of empty leaves without waiting for the disk.
 *
 * Before 17, PostgreSQL writes a new B-tree past its buffers, and so must sync the file at once.
 * A statement that makes one for every leaf and TOAST table would spend most of its time on that.
 * An empty B-tree is just a metapage, which can go through the buffers and the WAL like any page.
 *
 * The build function is replaced in the index's cache entry.  It may stay there, since it is right
 * for any table, and it may be lost with the entry, which costs only time.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "storage/leaf/internal.h"

#define BUILDS_ARE_SYNCED (PG_VERSION_NUM < 170000)

void
empty_btree_write(Relation index)
{
	bool all_equal_image = _bt_allequalimage(index, false);
	Buffer metapage = ReadBuffer(index, P_NEW);

	LockBuffer(metapage, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	_bt_initmetapage(BufferGetPage(metapage), P_NONE, 0, all_equal_image);
	MarkBufferDirty(metapage);
	if (RelationNeedsWAL(index))
		log_newpage_buffer(metapage, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(metapage);
}

static IndexBuildResult *
build_btree(Relation heap, Relation index, IndexInfo *info)
{
	if (info->ii_Concurrent || RelationGetNumberOfBlocks(heap) > 0 ||
		RelationGetNumberOfBlocks(index) > 0)
		return btbuild(heap, index, info);
	empty_btree_write(index);
	return palloc0(sizeof(IndexBuildResult));
}

static void
replace_build(Oid relid)
{
	Relation index = index_open(relid, AccessExclusiveLock);

	if (index->rd_indam->ambuild == btbuild)
		index->rd_indam->ambuild = build_btree;
	index_close(index, NoLock);
}

/* The catalog does not show it yet, but the relation cache has it. */
static bool
is_index(Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);
	bool found = rel != NULL && rel->rd_rel->relkind == RELKIND_INDEX;

	if (rel != NULL)
		RelationClose(rel);
	return found;
}

/* That is for those of shells and TOAST tables, which PostgreSQL builds by itself. */
void
empty_index_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid)
{
	if (!BUILDS_ARE_SYNCED || access != OAT_POST_CREATE || classid != RelationRelationId ||
		subid != 0 || !catalog_ready() || !is_index(objid))
		return;

	/* index_create() is about to do the same, and then to build it. */
	CommandCounterIncrement();
	if (get_rel_namespace(objid) == PG_TOAST_NAMESPACE ||
		relation_is_shell(IndexGetRelation(objid, false)))
		replace_build(objid);
}

void
empty_indexes_prepare(Relation leaf)
{
	ListCell *cell;

	if (!BUILDS_ARE_SYNCED)
		return;
	foreach (cell, RelationGetIndexList(leaf))
		replace_build(lfirst_oid(cell));
	if (OidIsValid(leaf->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(leaf->rd_rel->reltoastrelid, AccessExclusiveLock);

		empty_indexes_prepare(toast);
		table_close(toast, NoLock);
	}
}
