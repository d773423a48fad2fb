/*
 * sole_copy.c
 *	  Whether a transaction has written anything here that no other node has.
 *
 * If it has not, and this node dies while it coordinates the commit, the others
 * may abort the transaction whatever was decided here.
 *
 * Leaves report their own writes.  The statistics system knows of all others:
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

static bool wrote_lone_leaf;

void
sole_copy_note_write(void)
{
	wrote_lone_leaf = true;
}

/* A TOAST table is never written without its owner. */
static bool
is_sole_copy(Oid relid)
{
	return leaf_partition(relid) < 0 && get_rel_relkind(relid) != RELKIND_TOASTVALUE &&
		   !relation_is_shell(relid);
}

static bool
wrote_sole_copy(void)
{
	if (wrote_lone_leaf || !pgstat_track_counts)
		return true;
	for (PgStat_TableXactStatus *written = pgstat_get_xact_stack_level(1)->first; written != NULL;
		 written = written->next)
		if (is_sole_copy(counted_relation(written->parent)))
			return true;
	return false;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		wrote_lone_leaf = false;
}

void
sole_copy_init(void)
{
	wrote_sole_copy_hook = wrote_sole_copy;
	RegisterXactCallback(on_transaction_event, NULL);
}
