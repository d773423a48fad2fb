/*
 * concurrent_detach.c
 *	  DETACH PARTITION ... CONCURRENTLY and FINALIZE on distributed tables.
 *
 * PostgreSQL's own code commits halfway, which a link cannot, and then waits only for the sessions
 * of its own node.  So the coordinator takes all nodes through the same steps: the partition is
 * marked, which hides it from new statements; those that may still see it are waited for; and it is
 * detached.  As on one server, FINALIZE takes the last two steps after a failure.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "ddl/schema/schema.h"
#include "ddl/statement/internal.h"
#include "ddl/table/table.h"
#include "storage/shell/shell.h"

typedef enum DetachStep
{
	DETACH_MARK,
	DETACH_AWAIT_USERS,
	DETACH_FINISH
} DetachStep;

static void
set_pending(Oid parent, Oid partition, bool pending)
{
	Relation inherits = table_open(InheritsRelationId, RowExclusiveLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(parent));
	scan = systable_beginscan(inherits, InheritsParentIndexId, true, NULL, 1, &key);
	while ((row = heap_copytuple(systable_getnext(scan))) != NULL)
	{
		Form_pg_inherits form = (Form_pg_inherits) GETSTRUCT(row);

		if (pending && form->inhdetachpending)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("partition \"%s\" of \"%s\" is already being detached",
						   get_rel_name(form->inhrelid), get_rel_name(parent)),
					errhint("Complete that with ALTER TABLE ... DETACH PARTITION ... FINALIZE."));
		if (form->inhrelid != partition)
			continue;
		form->inhdetachpending = pending;
		CatalogTupleUpdate(inherits, &row->t_self, row);
	}
	systable_endscan(scan);
	table_close(inherits, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(parent);
	CommandCounterIncrement();
}

/* A statement locks the parent on its own node before it looks for the partitions. */
static void
await_users(Oid parent)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, parent);
	WaitForLockers(tag, AccessExclusiveLock, false);
}

/* With the caller's lock, which may be weaker than the command's own. */
static void
alter_table(Oid relid, AlterTableType type, Node *definition, LOCKMODE lock)
{
	AlterTableStmt *statement = makeNode(AlterTableStmt);
	AlterTableCmd *command = makeNode(AlterTableCmd);
	AlterTableUtilityContext context = {.relid = relid, .queryString = ""};

	command->subtype = type;
	command->def = definition;
	statement->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
	statement->objtype = OBJECT_TABLE;
	statement->cmds = list_make1(command);
	EventTriggerInhibitCommandCollection();
	AlterTable(statement, lock, &context);
	EventTriggerUndoInhibitCommandCollection();
	CommandCounterIncrement();
}

/* Those of hash partitions are left out, since they name a table by its OID on this node. */
static List *
bounds_of(Relation partition)
{
	List *bounds =
		(List *) eval_const_expressions(NULL, (Node *) RelationGetPartitionQual(partition));
	ListCell *cell;

	foreach (cell, bounds)
		if (IsA(lfirst(cell), FuncExpr) &&
			lfirst_node(FuncExpr, cell)->funcid == F_SATISFIES_HASH_PARTITION)
			bounds = foreach_delete_current(bounds, cell);
	return bounds;
}

static void
keep_bounds_as_check(Oid partition)
{
	Relation rel = table_open(partition, NoLock);
	OwnerRights rights = owner_rights_begin(rel);
	List *bounds = bounds_of(rel);
	bool is_needed = !PartConstraintImpliedByRelConstraint(rel, bounds);
	Constraint *check = makeNode(Constraint);

	table_close(rel, NoLock);
	check->contype = CONSTR_CHECK;
	check->cooked_expr = nodeToString(make_ands_explicit(bounds));
	check->location = -1;
	check->initially_valid = check->skip_validation = true;
	set_constraint_enforced(check);
	if (is_needed)
		alter_table(partition, AT_AddConstraint, (Node *) check, AccessExclusiveLock);
	owner_rights_end(rights);
}

static void
finish_here(void *tables)
{
	Oid parent = linitial_oid(tables);
	Oid partition = lsecond_oid(tables);
	PartitionCmd *command = makeNode(PartitionCmd);

	command->name =
		makeRangeVar(get_namespace_name(get_rel_namespace(partition)), get_rel_name(partition), -1);
	set_pending(parent, partition, false);
	keep_bounds_as_check(partition);
	alter_table(parent, AT_DetachPartition, (Node *) command, ShareUpdateExclusiveLock);
}

static void
serve_detach(StringInfo body, StringInfo reply)
{
	Oid parent = dist_table_by_id(pq_getmsgint(body, 4))->relid;
	Oid partition = dist_table_by_id(pq_getmsgint(body, 4))->relid;

	switch ((DetachStep) pq_getmsgbyte(body))
	{
		case DETACH_MARK:
			set_pending(parent, partition, true);
			break;
		case DETACH_AWAIT_USERS:
			await_users(parent);
			break;
		case DETACH_FINISH:
			replay_call(finish_here, list_make2_oid(parent, partition));
			break;
	}
}

void
concurrent_detach_init(void)
{
	request_register(REQUEST_DETACH_PARTITION, serve_detach);
}

#define report_removed()                                                                           \
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),                              \
			errmsg("the partition or its parent was removed concurrently"))

static void
take_step(Oid parent, Oid partition, DetachStep step)
{
	const DistTable *above = placed_table(parent);
	const DistTable *below = placed_table(partition);
	StringInfo body = makeStringInfo();

	if (above == NULL || below == NULL)
		report_removed();
	pq_sendint32(body, above->id);
	pq_sendint32(body, below->id);
	pq_sendbyte(body, step);
	upkeep_request(cluster_get()->nodes, REQUEST_DETACH_PARTITION, body);
}

static void
check_key_has_no_rows(Form_pg_constraint key, Oid partition)
{
	Trigger trigger = {.tgname = NameStr(key->conname),
					   .tgenabled = TRIGGER_FIRES_ON_ORIGIN,
					   .tgisinternal = true,
					   .tgconstrrelid = partition,
					   .tgconstrindid = key->conindid,
					   .tgconstraint = key->oid};
	Relation referring;
	Relation referred;

	lock_tables_giving_way(shells_of(key->conrelid), ShareLock);
	referring = table_open(key->conrelid, ShareLock);
	referred = table_open(partition, AccessShareLock);
	PushActiveSnapshot(GetLatestSnapshot());
	RI_PartitionRemove_Check(&trigger, referring, referred);
	PopActiveSnapshot();
	table_close(referred, NoLock);
	table_close(referring, NoLock);
}

/* No row may refer to the partition by a foreign key to its parent. */
static void
check_not_referred_to(Oid partition)
{
	Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData by_table;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&by_table, Anum_pg_constraint_confrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(partition));
	scan = systable_beginscan(constraints, InvalidOid, false, NULL, 1, &by_table);
	while ((row = systable_getnext(scan)) != NULL)
		if (OidIsValid(((Form_pg_constraint) GETSTRUCT(row))->conparentid))
			check_key_has_no_rows((Form_pg_constraint) GETSTRUCT(row), partition);
	systable_endscan(scan);
	table_close(constraints, AccessShareLock);
}

/* Both tables may have changed while their locks were awaited. */
static void
lock_pair(Oid parent, Oid partition, bool is_marked)
{
	catalog_write_begin("ALTER TABLE");
	if (!relation_is_distributed(parent) || !get_rel_relispartition(partition) ||
		get_partition_parent(partition, true) != parent)
		report_removed();
	if (is_marked && !PartitionHasPendingDetach(partition))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("partition \"%s\" is not being detached", get_rel_name(partition)),
				errhint("Leave out FINALIZE."));
	check_table_owner(parent);
	lock_tables_giving_way(list_make2_oid(parent, partition), ShareUpdateExclusiveLock);
	LockRelationOid(parent, ShareUpdateExclusiveLock);
	LockRelationOid(partition, ShareUpdateExclusiveLock);
}

static void
mark(Oid parent, Oid partition)
{
	lock_pair(parent, partition, false);
	if (OidIsValid(get_default_partition_oid(parent)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot detach a partition of \"%s\" concurrently, since it has a default "
					   "partition",
					   get_rel_name(parent)),
				errhint("Leave out CONCURRENTLY."));
	check_not_referred_to(partition);
	take_step(parent, partition, DETACH_MARK);
}

static void
finish(Oid parent, Oid partition)
{
	take_step(parent, partition, DETACH_AWAIT_USERS);
	lock_pair(parent, partition, true);
	lock_tables_giving_way(with_subtables(partition), AccessExclusiveLock);
	(void) find_all_inheritors(partition, AccessExclusiveLock, NULL);
	take_step(parent, partition, DETACH_FINISH);
}

static void
run_detach(void *arg)
{
	AlterTableStmt *statement = arg;
	const AlterTableCmd *command = linitial(statement->cmds);
	Oid parent = RangeVarGetRelid(statement->relation, NoLock, false);
	Oid partition = RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, false);

	check_table_owner(parent);
	if (!get_rel_relispartition(partition) || get_partition_parent(partition, true) != parent)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" is not a partition of relation \"%s\"",
					   get_rel_name(partition), get_rel_name(parent)));
	if (command->subtype == AT_DetachPartition)
	{
		mark(parent, partition);
		next_transaction();
	}
	PushActiveSnapshot(GetTransactionSnapshot());
	finish(parent, partition);
	PopActiveSnapshot();
	EventTriggerCollectSimpleCommand(*object_make(RelationRelationId, parent), InvalidObjectAddress,
									 (Node *) statement);
}

bool
concurrent_detach_run(Node *statement, ProcessUtilityContext context)
{
	const AlterTableStmt *alter = (AlterTableStmt *) statement;
	const AlterTableCmd *command =
		IsA(statement, AlterTableStmt) && alter->cmds != NIL ? linitial(alter->cmds) : NULL;
	bool is_concurrent = command != NULL && command->subtype == AT_DetachPartition &&
						 castNode(PartitionCmd, command->def)->concurrent;
	Oid parent;

	if (!is_concurrent && (command == NULL || command->subtype != AT_DetachPartitionFinalize))
		return false;
	parent = RangeVarGetRelid(alter->relation, NoLock, true);
	if (!relation_is_distributed(parent) || !placed_table(parent)->is_partitioned)
		return false;
	if (is_concurrent)
		PreventInTransactionBlock(context == PROCESS_UTILITY_TOPLEVEL,
								  "ALTER TABLE ... DETACH CONCURRENTLY");
	run_with_event_triggers(statement, run_detach, statement);
	return true;
}
