/*
 * config_tables.c
 *	  Keeps the configuration tables of extensions equal on all nodes.
 *
 * Those are the tables to which users add rows, and which pg_dump therefore includes.  Their
 * extension may consult them on any node: ST_Transform() is IMMUTABLE and runs on the node of its
 * row, yet it reads spatial_ref_sys.  So a write of such a table counts as DDL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "ddl/share/internal.h"
#include "network/link/link.h"

/* Every node would run every job. */
#define EXTENSION_WITH_OWN_ROWS "pg_cron"

/* It tells equal rows apart by counting them. */
#define HASHED_ROWS                                                                                \
	"(SELECT ctid, coalesce(t.*) AS row, "                                                         \
	"hashtextextended((t.*)::text, row_number() OVER (PARTITION BY (t.*)::text)) AS hash "         \
	"FROM ONLY %s t)"

typedef struct Verdict
{
	Oid relid;
	Oid extension; /* InvalidOid unless it is a configuration table, or may have such partitions */
} Verdict;

static HTAB *verdicts;

/* A write that has begun. */
typedef struct Write
{
	const void *statement;
	Oid relid;
	const char *old_hashes;
	SubTransactionId subtransaction;
} Write;

static List *writes; /* in TopTransactionContext, the latest first */

/*
 * Triggers have fired for the user's own write.  The copy is written by a superuser, whose
 * rights they must not get, and it replaces a changed row, which no foreign key may act on.
 */
#define WITHOUT_TRIGGERS "SET LOCAL session_replication_role = replica; "

/* The query gives one value. */
static char *
own_value(const char *sql, const char *argument)
{
	List *rows =
		command_run(NODE_SET(cluster_get()->self), EFFECT_READS, sql, argument != NULL, &argument);

	return ((CommandRow *) linitial(rows))->values[0];
}

static char *
stored_columns(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	StringInfo names = makeStringInfo();

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), i);

		if (!column->attisdropped && !column->attgenerated)
			appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "",
							 quote_identifier(NameStr(column->attname)));
	}
	table_close(rel, NoLock);
	return names->data;
}

static void
insert_rows(Oid relid, int node, const char *hashes)
{
	const char *table = relation_argument(relid);
	const char *columns = stored_columns(relid);
	const char *rows = own_value(psprintf("SELECT ARRAY(SELECT h.row FROM " HASHED_ROWS
										  " h WHERE hash IN (SELECT unnest($1::int8[])))",
										  table),
								 hashes);

	command_run(
		NODE_SET(node), EFFECT_WRITES,
		psprintf(WITHOUT_TRIGGERS
				 "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM unnest($1::%s[])",
				 table, columns, columns, table),
		1, &rows);
}

/* The writer knew nothing of the foreign keys of that node's local tables. */
static void
check_local_keys(int node, const char *table)
{
	command_run(NODE_SET(node), EFFECT_READS, "SELECT colocate.check_local_keys($1::regclass)", 1,
				&table);
}

static char *
row_hashes(Oid relid)
{
	SavedMode state = definition_mode_enter();
	char *hashes = own_value(
		psprintf("SELECT ARRAY(SELECT hash FROM " HASHED_ROWS " h)", relation_argument(relid)),
		NULL);

	definition_mode_leave(state);
	return hashes;
}

/*
 * Only the differences are written, as a table may be large and a script adds row by row.  With
 * "old_hashes", a node loses only rows that this one had: it may have others from a time when
 * each had its own.
 */
static void
copy_rows(Oid relid, NodeSet nodes, const char *old_hashes)
{
	SavedMode state = definition_mode_enter();
	const char *table = relation_argument(relid);
	const char *hashed = psprintf(HASHED_ROWS, table);
	const char *hashes = row_hashes(relid);
	const char *known =
		old_hashes ? psprintf("hash IN (SELECT unnest('%s'::int8[]))", old_hashes) : "true";

	foreach_node_id (node, nodes)
	{
		List *reply = command_run(
			NODE_SET(node), EFFECT_WRITES,
			psprintf(
				WITHOUT_TRIGGERS
				"WITH held AS MATERIALIZED (SELECT ctid, hash FROM %s h), "
				"stale AS (DELETE FROM ONLY %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM held WHERE "
				"%s AND NOT EXISTS (SELECT FROM unnest($1::int8[]) h WHERE h = hash))) RETURNING 1) "
				"SELECT ARRAY(SELECT unnest($1::int8[]) EXCEPT SELECT hash FROM held), "
				"(SELECT min(1) FROM stale)",
				hashed, table, known),
			1, &hashes);
		char **values = ((CommandRow *) linitial(reply))->values;

		if (strcmp(values[0], "{}") != 0)
			insert_rows(relid, node, values[0]);
		if (values[1] != NULL && old_hashes != NULL)
			check_local_keys(node, table);
	}
	requests_catch_up();
	definition_mode_leave(state);
}

/* Those that each node has to itself, as OIDs. */
static List *
config_tables_of(Oid extension)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(extensions, Anum_pg_extension_oid, extension);
	bool isnull = row == NULL || namestrcmp(&((Form_pg_extension) GETSTRUCT(row))->extname,
											EXTENSION_WITH_OWN_ROWS) == 0;
	Datum listed = isnull ? 0
						  : heap_getattr(row, Anum_pg_extension_extconfig,
										 RelationGetDescr(extensions), &isnull);
	ArrayType *array = isnull ? NULL : DatumGetArrayTypeP(listed);
	List *tables = NIL;

	for (int i = 0; array != NULL && i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
	{
		Oid relid = ((Oid *) ARR_DATA_PTR(array))[i];

		if (get_rel_relkind(relid) == RELKIND_RELATION && !relation_is_shell(relid))
			tables = lappend_oid(tables, relid);
	}
	table_close(extensions, AccessShareLock);
	return tables;
}

void
config_tables_copy(const ObjectAddress *object, NodeSet nodes)
{
	ListCell *cell;

	if (object->classId == ExtensionRelationId && nodes != 0)
		foreach (cell, config_tables_of(object->objectId))
			copy_rows(lfirst_oid(cell), nodes, NULL);
}

static void
forget_verdict(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS all;
	Verdict *verdict;

	if (OidIsValid(relid))
	{
		hash_search(verdicts, &relid, HASH_REMOVE, NULL);
		return;
	}
	hash_seq_init(&all, verdicts);
	while ((verdict = hash_seq_search(&all)) != NULL)
		hash_search(verdicts, &verdict->relid, HASH_REMOVE, NULL);
}

/* Every write passes here, so the answer is kept until the table changes. */
static Oid
configured_extension(Oid relid)
{
	const Verdict *verdict;
	Oid extension;

	if (verdicts == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Verdict)};

		verdicts =
			hash_create("colocate configuration tables", 64, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(forget_verdict, 0);
	}
	if ((verdict = hash_search(verdicts, &relid, HASH_FIND, NULL)) != NULL)
		return verdict->extension;

	extension = getExtensionOfObject(RelationRelationId, relid);
	if (OidIsValid(extension) && get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE &&
		!list_member_oid(config_tables_of(extension), relid))
		extension = InvalidOid;
	((Verdict *) hash_search(verdicts, &relid, HASH_ENTER, NULL))->extension = extension;
	return extension;
}

/*
 * The other nodes are locked first.  A transaction there may have checked a foreign key against its
 * own copy of a row, and this write must see what that one commits.
 */
static void
begin_write(const void *statement, Oid relid)
{
	Oid extension =
		creating_extension || !catalog_ready() ? InvalidOid : configured_extension(relid);
	Write *write;
	MemoryContext caller;
	const char *hashes;
	ListCell *cell;

	if (!OidIsValid(extension) || !whole_is_shared(object_make(ExtensionRelationId, extension)))
		return;
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
	{
		foreach (cell, find_inheritance_children(relid, NoLock))
			begin_write(statement, lfirst_oid(cell));
		return;
	}
	if (serving_link() && SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		return;
	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change configuration table \"%s\" while working for another node",
					   get_rel_name(relid)),
				errhint("Run the statement in the session itself."));

	/* A trigger's write is copied with that of its statement. */
	foreach (cell, writes)
		if (((Write *) lfirst(cell))->relid == relid)
			return;

	ddl_lock_acquire();
	propagate_as_superuser(
		psprintf("LOCK TABLE ONLY %s IN EXCLUSIVE MODE", relation_argument(relid)));
	hashes = row_hashes(relid);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	write = palloc(sizeof(Write));
	*write = (Write){statement, relid, pstrdup(hashes), GetCurrentSubTransactionId()};
	writes = lcons(write, writes);
	MemoryContextSwitchTo(caller);
}

void
config_tables_before_query(const QueryDesc *query, int flags)
{
	ListCell *cell;

	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		foreach (cell, query->estate->es_opened_result_relations)
			begin_write(query, RelationGetRelid(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc));
}

void
config_tables_before_utility(const Node *statement)
{
	const TruncateStmt *truncate = (TruncateStmt *) statement;
	List *tables = NIL;
	ListCell *cell;

	if (IsA(statement, CopyStmt) && ((CopyStmt *) statement)->is_from)
		tables = list_make1_oid(RangeVarGetRelid(((CopyStmt *) statement)->relation, NoLock, true));
	else if (IsA(statement, TruncateStmt))
	{
		foreach (cell, truncate->relations)
			tables =
				list_concat(tables, with_subtables(RangeVarGetRelid(lfirst(cell), NoLock, true)));
		tables = with_truncate_cascade(tables, truncate);
	}
	else if (IsA(statement, AlterExtensionStmt))
	{
		/* Its script may make any table a configuration table, which voids a verdict. */
		CacheInvalidateRelcacheAll();
	}

	foreach (cell, tables)
		if (OidIsValid(lfirst_oid(cell)))
			begin_write(statement, lfirst_oid(cell));
}

void
config_tables_after(const void *statement)
{
	for (int i = 0; i < list_length(writes);)
	{
		Write *write = list_nth(writes, i);

		if (write->statement != statement)
		{
			i++;
			continue;
		}
		writes = list_delete_nth_cell(writes, i);
		CommandCounterIncrement();
		copy_rows(write->relid, other_nodes(), write->old_hashes);
		pfree(unconstify(char *, write->old_hashes));
	}
}

void
config_tables_abort(SubTransactionId id)
{
	while (writes != NIL && ((Write *) linitial(writes))->subtransaction >= id)
		writes = list_delete_first(writes);
}

void
config_tables_reset(void)
{
	writes = NIL;
}
