/*
 * restore.c
 *	  Lets the statements of a dump work in a cluster.
 *
 * pg_dump knows nothing of nodes or chains.  A few of its statements would be
 * refused, or do harm, if they were taken as a user's.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "parser/parse_node.h"
#include "storage/predicate.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "base/catalog/catalog.h"
#include "cluster/dump/internal.h"
#include "ddl/guard/guard.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/table/table.h"

#define DEFAULT_ZONE_SETTING "colocate.default_zone"

static bool
is_our_label(Node *node)
{
	return IsA(node, SecLabelStmt) && ((SecLabelStmt *) node)->provider &&
		   strcmp(((SecLabelStmt *) node)->provider, LABEL_PROVIDER) == 0;
}

/* A dump restores a schema's label, which has the zones, before it creates any extension. */
static void
run_label(const SecLabelStmt *statement)
{
	if (!catalog_ready() && session_is_restoring())
	{
		CreateExtensionStmt *creation = makeNode(CreateExtensionStmt);

		PreventCommandIfReadOnly("SECURITY LABEL");
		publications_check();
		creation->extname = pstrdup(EXTENSION_NAME);
		CreateExtension(make_parsestate(NULL), creation);
		CommandCounterIncrement();
	}
	label_apply(statement);
}

/*
 * A dump creates a table with the shells' access method, before it has told the layout.  So the
 * table is local at first, and its label then distributes it.
 */
static void
create_as_local(UtilityCall *call)
{
	int level = NewGUCNestLevel();

	set_config_option("default_table_access_method", DEFAULT_TABLE_ACCESS_METHOD, PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	set_config_option(DEFAULT_ZONE_SETTING, "", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	utility_call_continue(call);
	AtEOXact_GUC(true, level);
}

/*
 * A dump that creates this extension has a label for each distributed table, so the others are
 * meant to be local.  This overrides a default zone that is stored for the server, the database or
 * the role, but not one that the client has set.
 */
static void
ignore_stored_default_zone(void)
{
	SetConfigOption(DEFAULT_ZONE_SETTING, "", PGC_USERSET, PGC_S_DATABASE_USER);
}

static bool
drops_extension(Node *node)
{
	return IsA(node, DropStmt) && ((DropStmt *) node)->removeType == OBJECT_EXTENSION &&
		   list_member(((DropStmt *) node)->objects, makeString(pstrdup(EXTENSION_NAME)));
}

static bool
is_in_chain(const RangeVar *name)
{
	const DistTable *table = placed_table(RangeVarGetRelid(name, NoLock, true));

	return table && (OidIsValid(table->parent) || table->children != NIL);
}

/* pg_restore --jobs truncates a table in the transaction that loads it. */
static bool
loads_chain(Node *node)
{
	if (IsA(node, TruncateStmt))
		return is_in_chain(linitial(((TruncateStmt *) node)->relations));
	return IsA(node, CopyStmt) && ((CopyStmt *) node)->is_from &&
		   is_in_chain(((CopyStmt *) node)->relation);
}

static void
run_dumped(UtilityCall *call)
{
	Node *node = call->statement->utilityStmt;

	/*
	 * pg_restore --jobs may load a parent and its child in two sessions, which would lock the same
	 * keys in different orders and deadlock.  The DDL lock makes them take turns.
	 */
	if (loads_chain(node) && !XactReadOnly)
		ddl_lock_acquire();

	if (drops_extension(node) && list_length(((DropStmt *) node)->objects) == 1 &&
		(cluster_get()->link_role || table_rows_all() != NIL))
		ereport(NOTICE, errmsg("extension \"%s\" is kept, since it holds the cluster together",
							   EXTENSION_NAME));
	else if (IsA(node, CreateStmt) && strcmp(default_table_access_method, SHELL_ACCESS_METHOD) == 0)
		create_as_local(call);
	else if (default_zone_name[0])
		ordinary_dump_run(call);
	else
		utility_call_continue(call);
}

/*
 * PostgreSQL exempts its own catalogs from SERIALIZABLE, but not ours.  So the DDL of pg_restore
 * --jobs would conflict with itself, and is never retried.
 */
static void
leave_serializable(Node *node)
{
	if (!IsolationIsSerializable() || IsInTransactionBlock(true) ||
		GetCommandLogLevel(node) != LOGSTMT_DDL || IsA(node, CreateTableAsStmt))
		return;
	ReleasePredicateLocks(false, false);
	XactIsoLevel = XACT_REPEATABLE_READ;
}

void
restore_utility(UtilityCall *call)
{
	Node *node = call->statement->utilityStmt;
	bool is_dumped = call->context == PROCESS_UTILITY_TOPLEVEL && session_is_restoring() &&
					 !IsA(node, TransactionStmt) && !serving_link();

	if (is_dumped)
		leave_serializable(node);
	if (is_our_label(node))
		run_label((SecLabelStmt *) node);
	else if (is_dumped && catalog_ready())
		run_dumped(call);
	else
		utility_call_continue(call);

	if (drops_extension(node))
		labels_outdate();
	if (is_dumped && IsA(node, CreateExtensionStmt) &&
		strcmp(((CreateExtensionStmt *) node)->extname, EXTENSION_NAME) == 0)
		ignore_stored_default_zone();
}
