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
 * Triggers have fired for the user's own write.  A copy replaces a changed row, which no foreign
 * key may act on.
 */
static char **
one_row(Oid relid, int node, RequestEffect effect, const char *sql, const char *argument)
{
	List *rows = command_run_as_owner(relation_argument(relid), NODE_SET(node), effect, sql,
									  argument != NULL, &argument);

	return ((CommandRow *) linitial(rows))->values;
}

static List *
stored_columns(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped && !TupleDescAttr(desc, i)->attgenerated)
			columns = lappend(columns, TupleDescAttr(desc, i));
	table_close(rel, NoLock);
	return columns;
}

static char *
column_names(List *columns)
{
	StringInfo names = makeStringInfo();
	ListCell *cell;

	foreach (cell, columns)
		appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "",
						 quote_identifier(NameStr(((Form_pg_attribute) lfirst(cell))->attname)));
	return names->data;
}

/*
 * A subquery that gives each row's ctid and hash.  It tells equal rows apart by counting them.
 * Columns go by name, since an extension's update may leave them in another order than a new
 * installation.
 */
static char *
hashed_rows(Oid relid)
{
	return psprintf(
		"(SELECT ctid, hashtextextended(image, row_number() OVER (PARTITION BY image)) AS hash "
		"FROM (SELECT ctid, ROW(%s)::text AS image FROM ONLY %s) t) h",
		column_names(stored_columns(relid)), relation_argument(relid));
}

/* Each column travels as an array of text. */
static void
insert_rows(Oid relid, int node, const char *hashes)
{
	const char *table = relation_argument(relid);
	List *columns = stored_columns(relid);
	StringInfo arrays = makeStringInfo();
	StringInfo values = makeStringInfo();
	char **texts;
	ListCell *cell;

	foreach (cell, columns)
	{
		Form_pg_attribute column = lfirst(cell);
		const char *name = quote_identifier(NameStr(column->attname));
		const char *comma = foreach_current_index(cell) > 0 ? ", " : "";

		appendStringInfo(arrays, "%sarray_agg(CASE num_nulls(%s) WHEN 0 THEN concat(%s) END)",
						 comma, name, name);
		appendStringInfo(values, "%sunnest($%d::text[])::%s", comma,
						 foreach_current_index(cell) + 1,
						 format_type_with_typemod(column->atttypid, column->atttypmod));
	}
	texts = one_row(
		relid, cluster_get()->self, EFFECT_READS,
		psprintf(
			"SELECT %s FROM ONLY %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %s WHERE hash IN (SELECT unnest($1::int8[]))))",
			arrays->data, table, hashed_rows(relid)),
		hashes);
	command_run_as_owner(table, NODE_SET(node), EFFECT_WRITES,
						 psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s", table,
								  column_names(columns), values->data),
						 list_length(columns), (const char *const *) texts);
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
	char *hashes =
		one_row(relid, cluster_get()->self, EFFECT_READS,
				psprintf("SELECT ARRAY(SELECT hash FROM %s)", hashed_rows(relid)), NULL)[0];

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
	const char *hashed = hashed_rows(relid);
	const char *hashes = row_hashes(relid);
	const char *known =
		old_hashes ? psprintf("hash IN (SELECT unnest('%s'::int8[]))", old_hashes) : "true";

	foreach_node_id (node, nodes)
	{
		char **values = one_row(
			relid, node, EFFECT_WRITES,
			psprintf(
				"WITH held AS MATERIALIZED (SELECT ctid, hash FROM %s), "
				"stale AS (DELETE FROM ONLY %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM held WHERE "
				"%s AND NOT EXISTS (SELECT FROM unnest($1::int8[]) h WHERE h = hash))) RETURNING 1) "
				"SELECT ARRAY(SELECT unnest($1::int8[]) EXCEPT SELECT hash FROM held), "
				"(SELECT min(1) FROM stale)",
				hashed, table, known),
			hashes);

		if (strcmp(values[0], "{}") != 0)
			insert_rows(relid, node, values[0]);
		if (values[1] != NULL)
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
check_no_other_rows(Oid relid)
{
	SavedMode state = definition_mode_enter();
	const char *hashes = row_hashes(relid);
	const char *sql = psprintf(
		"SELECT min(1) FROM %s WHERE hash NOT IN (SELECT unnest($1::int8[]))", hashed_rows(relid));

	foreach_node_id (node, other_nodes())
		if (one_row(relid, node, EFFECT_READS, sql, hashes)[0] != NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("configuration table \"%s\" has rows on node \"%s\" that this node lacks",
					   get_rel_name(relid), cluster_get()->members[node].name),
				errhint("Run any UPDATE of the table on that node first, which copies them."));
	definition_mode_leave(state);
}

void
config_tables_check_copy(const ObjectAddress *object)
{
	ListCell *cell;

	if (object->classId == ExtensionRelationId && other_nodes() != 0)
		foreach (cell, config_tables_of(object->objectId))
			check_no_other_rows(lfirst_oid(cell));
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

/* An update's script may make any table a configuration table, which voids a verdict. */
void
config_tables_object_access(ObjectAccessType access, Oid classid)
{
	if (access == OAT_POST_ALTER && classid == ExtensionRelationId)
		CacheInvalidateRelcacheAll();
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
