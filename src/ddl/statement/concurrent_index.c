/*
 * concurrent_index.c
 *	  CREATE INDEX CONCURRENTLY and DROP INDEX CONCURRENTLY on distributed tables.
 *
 * PostgreSQL's own code commits as it goes, which a link cannot.  So the
 * coordinator takes all nodes through the same phases, one transaction each.
 * As on one server, a failure after the first leaves an invalid index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_tablespace.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/fault.h"
#include "base/util/owner_rights.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/statement/internal.h"
#include "ddl/table/table.h"
#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

/*
 * A writer that has not seen the index's new state does not maintain it as the next phase
 * assumes.  So each change of state commits on all nodes, and then all wait for the transactions
 * that may have missed it, as DefineIndex() and index_drop() do on one server.
 */
static const IndexPhase building_leaves[] = {PHASE_AWAIT_WRITERS, PHASE_BUILD, PHASE_AWAIT_WRITERS,
											 PHASE_VALIDATE};
static const IndexPhase ending[] = {PHASE_AWAIT_SNAPSHOTS, PHASE_SET_READY, PHASE_SET_VALID};

/*
 * A global index's directory comes between those two, and is filled between the next two.  An entry
 * does not die with its row, so every writer must remove entries before any adds one.  They do the
 * first once there is a directory, and the second once the shell's index is ready.  A snapshot from
 * before the fill has ended would miss entries, and is waited out like one that misses the leaves'.
 */
static const IndexPhase before_fill[] = {PHASE_AWAIT_WRITERS, PHASE_SET_READY, PHASE_AWAIT_WRITERS};
static const IndexPhase after_fill[] = {PHASE_AWAIT_SNAPSHOTS, PHASE_SET_VALID};

static const IndexPhase removal[] = {PHASE_CLEAR_VALID, PHASE_AWAIT_USERS, PHASE_SET_DEAD,
									 PHASE_AWAIT_USERS, PHASE_DROP};

/* PostgreSQL's choice, made again if the shell's schema has that name already. */
static char *
unused_name(const char *chosen, Oid schema)
{
	if (!OidIsValid(get_relname_relid(chosen, schema)))
		return pstrdup(chosen);
	return ChooseRelationName(pnstrdup(chosen, strrchr(chosen, '_') - chosen), NULL, "idx", schema,
							  false);
}

/*
 * Creates the shell's index and its clones, unbuilt.  DefineIndex() would
 * either block writers or go on to commit, so it works on a stand-in table,
 * and its result is copied.
 */
static Oid
define_unbuilt(Oid relid, IndexStmt *statement, const char *query)
{
	Relation shell = table_open(relid, ShareUpdateExclusiveLock);
	Oid stand_in = create_stand_in(shell);
	Relation model;
	OwnerRights rights;
	const char *name;
	Oid index;

	statement = transformIndexStmt(relid, copyObject(statement), query);
	statement->concurrent = false;
	model = index_open(define_internal_index(stand_in, statement).objectId, AccessShareLock);
	name = statement->idxname
			   ? statement->idxname
			   : unused_name(RelationGetRelationName(model), RelationGetNamespace(shell));
	rights = owner_rights_begin(shell);
	index = index_copy(model, shell, name, true);
	owner_rights_end(rights);
	index_close(model, NoLock);
	table_close(shell, NoLock);

	drop_tied_relation(stand_in);
	leaf_indexes_reconcile(relid, index, true);
	return index;
}

static void
serve_definition(StringInfo body, StringInfo reply)
{
	Oid relid = dist_table_by_id(pq_getmsgint(body, 4))->relid;
	const char *query = string_read(body);
	RawStmt *parsed = linitial(raw_parser(query, RAW_PARSE_DEFAULT));

	PushActiveSnapshot(GetTransactionSnapshot());
	define_unbuilt(relid, castNode(IndexStmt, parsed->stmt), query);
	PopActiveSnapshot();
}

static void
serve_phase(StringInfo body, StringInfo reply)
{
	Oid relid = dist_table_by_id(pq_getmsgint(body, 4))->relid;
	IndexPhase phase = pq_getmsgbyte(body);
	const char *name = string_read(body);
	Oid index = get_relname_relid(name, get_rel_namespace(relid));

	if (IndexGetRelation(index, true) != relid)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index \"%s\" does not exist", name));
	if (phase == PHASE_ADD_CLONES)
	{
		LockRelationOid(relid, ShareUpdateExclusiveLock);
		PushActiveSnapshot(GetTransactionSnapshot());
		leaf_indexes_reconcile(relid, index, true);
		PopActiveSnapshot();
	}
	else
		index_phase_run(phase, relid, index);
}

void
concurrent_index_init(void)
{
	request_register(REQUEST_INDEX_DEFINITION, serve_definition);
	request_register(REQUEST_INDEX_PHASE, serve_phase);
}

/* An index on its way through the phases.  A session lock keeps other DDL off its table. */
typedef struct Passage
{
	LockRelId table;
	Oid index;
	NodeSet nodes;
} Passage;

static Passage
passage_begin(Oid relid, Oid index)
{
	Passage passage = {{.relId = relid, .dbId = MyDatabaseId}, index, cluster_get()->nodes};

	LockRelationIdForSession(&passage.table, ShareUpdateExclusiveLock);
	return passage;
}

static void
run_phases(const Passage *passage, const IndexPhase *phases, int count)
{
	for (int i = 0; i < count; i++)
	{
		StringInfo body;

		next_transaction();
		if (cluster_get()->nodes != passage->nodes)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("the cluster's members changed during concurrent work on index \"%s\"",
						   get_rel_name(passage->index)),
					errhint("Drop or reindex it."));
		body = makeStringInfo();
		pq_sendint32(body, dist_table(passage->table.relId)->id);
		pq_sendbyte(body, phases[i]);
		string_write(body, get_rel_name(passage->index));
		upkeep_request(passage->nodes, REQUEST_INDEX_PHASE, body);
	}
}

/* The last transaction also forgets the directory of a dropped index, and stays open. */
static void
passage_end(Passage *passage)
{
	UnlockRelationIdForSession(&passage->table, ShareUpdateExclusiveLock);

	/* The statement's snapshot is gone, and writing a catalog needs one for its TOAST table. */
	PushActiveSnapshot(GetTransactionSnapshot());
	global_indexes_reconcile(passage->table.relId);
	PopActiveSnapshot();
}

/* The version of the index's row in pg_index, or 0 if it is gone. */
static TransactionId
index_version(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	return row != NULL ? HeapTupleHeaderGetRawXmin(row->t_data) : InvalidTransactionId;
}

/*
 * The DDL lock's holder may be waiting for the table, so we let go of that while we wait for the
 * lock.  To such DDL the index is one whose build has failed, and it may drop or finish it.
 * A move gives its new leaves no clone of such an index, so they go through the build afterwards.
 */
static void
add_directory(Passage *passage)
{
	Oid relid = passage->table.relId;
	TransactionId version;
	int64 epoch;
	char *name;

	next_transaction();
	fault_point("before-directory-added");
	name = get_rel_name(passage->index);
	version = index_version(passage->index);
	epoch = cluster_get()->epoch;
	UnlockRelationIdForSession(&passage->table, ShareUpdateExclusiveLock);
	fault_point("after-table-let-go");
	ddl_lock_acquire();
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	LockRelationIdForSession(&passage->table, ShareUpdateExclusiveLock);

	PushActiveSnapshot(GetTransactionSnapshot());
	if (index_version(passage->index) != version || dist_table(relid) == NULL ||
		!index_is_global(relid, passage->index))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("another statement has changed index \"%s\" during its concurrent build", name),
			errhint("If it is still there and invalid, drop or reindex it."));
	global_index_begin(relid, passage->index);
	PopActiveSnapshot();

	if (cluster_get()->epoch != epoch)
	{
		run_phases(passage, &(IndexPhase){PHASE_ADD_CLONES}, 1);
		run_phases(passage, building_leaves, lengthof(building_leaves));
	}
}

static void
build_concurrently(Oid relid, Oid index)
{
	Passage passage = passage_begin(relid, index);
	bool is_global = index_is_global(relid, index);

	run_phases(&passage, building_leaves, lengthof(building_leaves));
	if (is_global)
	{
		add_directory(&passage);
		run_phases(&passage, before_fill, lengthof(before_fill));
		next_transaction();
		concurrent_fill(relid, index);
		run_phases(&passage, after_fill, lengthof(after_fill));
	}
	else
		run_phases(&passage, ending, lengthof(ending));
	passage_end(&passage);
}

static void
check_may_create(Oid relid, const IndexStmt *statement)
{
	Oid schema = get_rel_namespace(relid);
	Oid tablespace = statement->tableSpace ? get_tablespace_oid(statement->tableSpace, false)
										   : GetDefaultTablespace(RELPERSISTENCE_PERMANENT, false);

	if (schema_aclcheck(schema, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema));
	if (OidIsValid(tablespace) && tablespace != MyDatabaseTableSpace &&
		tablespace_aclcheck(tablespace, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLESPACE, get_tablespace_name(tablespace));
}

static void
create_concurrently(Oid relid, IndexStmt *statement, const char *query)
{
	const DistTable *table = dist_table(relid);
	Layout layout = layout_of(table);
	StringInfo body = makeStringInfo();
	ObjectAddress address;
	Relation shell;
	Oid index;

	check_may_create(relid, statement);
	if (statement->if_not_exists &&
		OidIsValid(get_relname_relid(statement->idxname, get_rel_namespace(relid))))
	{
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists, skipping", statement->idxname));
		return;
	}

	index = define_unbuilt(relid, statement, query);
	shell = table_open(relid, NoLock);
	check_layout(shell, &layout);
	table_close(shell, NoLock);
	ObjectAddressSet(address, RelationRelationId, relid);
	share_new_needs(&address, NIL);

	pq_sendint32(body, table->id);
	string_write(body, pg_get_indexdef_string(index));
	upkeep_request(other_nodes(), REQUEST_INDEX_DEFINITION, body);
	build_concurrently(relid, index);

	ObjectAddressSet(address, RelationRelationId, index);
	EventTriggerCollectSimpleCommand(address, InvalidObjectAddress, (Node *) statement);
}

static void
drop_concurrently(Oid relid, Oid index)
{
	Oid constraint = get_index_constraint(index);
	Passage passage;

	if (OidIsValid(constraint))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop index %s because a constraint requires it", get_rel_name(index)),
			errhint("Drop the constraint instead."));
	if (get_rel_relispartition(index))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop index %s because index %s requires it", get_rel_name(index),
					   get_rel_name(get_partition_parent(index, false))),
				errhint("Drop that index instead."));
	if (get_index_ref_constraints(index) != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop index %s because a foreign key depends on it",
					   get_rel_name(index)));
	passage = passage_begin(relid, index);
	run_phases(&passage, removal, lengthof(removal));
	passage_end(&passage);
}

/* The relation that a statement names, if it is of our two kinds and PostgreSQL would run it. */
static RangeVar *
concurrent_subject(Node *statement)
{
	const DropStmt *drop = (DropStmt *) statement;

	if (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->concurrent)
		return ((IndexStmt *) statement)->relation;
	if (IsA(statement, DropStmt) && drop->concurrent && list_length(drop->objects) == 1 &&
		drop->behavior == DROP_RESTRICT)
		return makeRangeVarFromNameList(linitial(drop->objects));
	return NULL;
}

/* The distributed table that the statement is about, or InvalidOid. */
static Oid
subject_table(Node *statement, RangeVar *subject)
{
	Oid relid = RangeVarGetRelid(subject, NoLock, true);

	if (IsA(statement, DropStmt))
		relid = IndexGetRelation(relid, true);

	/* PostgreSQL would commit on this node before the others had heard of it. */
	if (get_rel_relkind(relid) == RELKIND_MATVIEW && object_is_shared(RelationRelationId, relid) &&
		other_nodes() != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the indexes of shared materialized view \"%s\" concurrently",
					   get_rel_name(relid)),
				errhint("Leave out CONCURRENTLY."));
	return dist_table(relid) ? relid : InvalidOid;
}

typedef struct IndexWork
{
	Oid relid;
	Node *statement;
	const char *query;
} IndexWork;

static void
run_statement(void *arg)
{
	const IndexWork *work = arg;

	if (IsA(work->statement, IndexStmt))
		create_concurrently(work->relid, (IndexStmt *) work->statement, work->query);
	else
		drop_concurrently(work->relid,
						  RangeVarGetRelid(concurrent_subject(work->statement), NoLock, false));
}

bool
concurrent_index_run(Node *statement, const char *query, ProcessUtilityContext context)
{
	RangeVar *subject = concurrent_subject(statement);
	Oid relid = subject ? subject_table(statement, subject) : InvalidOid;
	const char *command;

	if (!OidIsValid(relid))
		return false;
	command = IsA(statement, IndexStmt) ? "CREATE INDEX CONCURRENTLY" : "DROP INDEX CONCURRENTLY";
	PreventInTransactionBlock(context == PROCESS_UTILITY_TOPLEVEL, command);
	check_table_owner(relid);
	catalog_write_begin(command);
	LockRelationOid(relid, ShareUpdateExclusiveLock);

	/* It may have changed while we waited. */
	if (subject_table(statement, subject) != relid)
		return concurrent_index_run(statement, query, context);

	run_with_event_triggers(statement, run_statement, &(IndexWork){relid, statement, query});
	return true;
}
