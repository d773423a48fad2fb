/*
 * leaf_missing.c
 *	  Keeps a shell's missing values for as long as its leaves need them.
 *
 * Rows older than a column lack it, and scans fill it in from the shell's
 * descriptor.  PostgreSQL forgets these values when it has rewritten a table,
 * but rewriting a shell does nothing for the leaves, whose turn may never come.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/leaf/leaf.h"

/* In TopTransactionContext. */
static List *copied_shells;

void
missing_values_keep(Oid shell)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	copied_shells = list_append_unique_oid(copied_shells, shell);
	MemoryContextSwitchTo(caller);
}

static void
restore_from_leaf(Oid shell, Oid relid)
{
	Relation leaf = table_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(leaf);

	for (AttrNumber attnum = 1; attnum <= desc->natts; attnum++)
	{
		bool isnull;
		Datum value = getmissingattr(desc, attnum, &isnull);

		if (!isnull && !TupleDescAttr(desc, attnum - 1)->attisdropped)
			set_missing_value(shell, attnum, value, false);
	}
	table_close(leaf, NoLock);
}

void
missing_values_restore(void)
{
	ListCell *shell;
	ListCell *leaf;

	if (copied_shells == NIL)
		return;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (shell, copied_shells)
		foreach (leaf, leaf_clones(lfirst_oid(shell)))
			restore_from_leaf(lfirst_oid(shell), lfirst_oid(leaf));
	PopActiveSnapshot();
}

void
missing_values_reset(void)
{
	copied_shells = NIL;
}
