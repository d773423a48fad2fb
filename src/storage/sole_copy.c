/*
 * sole_copy.c
 *	  Whether a transaction has written anything here that no other node has.
 *
 * If it has not, and this node dies during the commit, the others may abort the
 * transaction whatever became of it here.
 *
 * Writes to leaves go into write_facts.  The statistics system knows of all others:
 * ordinary tables, large objects, and the catalogs that DDL changes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "pgstat.h"
#include "utils/lsyscache.h"
#include "utils/pgstat_internal.h"

#include "compat.h"
#include "storage/leaf.h"
#include "storage/sole_copy.h"
#include "transaction/commit.h"

/* A TOAST table is never written without its owner. */
static bool
is_sole_copy(Oid relid)
{
	return leaf_partition(relid) < 0 && get_rel_relkind(relid) != RELKIND_TOASTVALUE &&
		   !relation_is_shell(relid);
}

bool
wrote_sole_copy(void)
{
	if (!pgstat_track_counts)
		return true;
	for (PgStat_SubXactStatus *level =
			 pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel());
		 level != NULL; level = level->prev)
		for (PgStat_TableXactStatus *written = level->first; written != NULL;
			 written = written->next)
			if (is_sole_copy(counted_relation(written->parent)))
				return true;
	return false;
}

void
sole_copy_init(void)
{
	wrote_sole_copy_hook = wrote_sole_copy;
}
