/*
 * table_lock.c
 *	  Locking a table on every node for DDL, without deadlocking with its users.
 *
 * A query locks a table on its own node and then on the others.  DDL that has
 * the lock on one of those others and waits for the query's node is in a
 * deadlock, which on one server could not happen.  So DDL first asks all nodes
 * at once, and lets go again unless it soon has them all.  A real deadlock
 * would never show that way, so after deadlock_timeout it queues on one node
 * at a time between its attempts, holding nothing.  If new users keep coming
 * in between, it finally waits like anyone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/wait_event.h"

#include "base/util/clock.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"
#include "storage/shell/shell.h"

/* Each attempt waits this much longer than the one before, and pauses as long as it waited. */
#define PATIENCE_STEP_MS 5

#define ATTEMPTS_AFTER_QUEUEING 4

/* NoLock if it keeps out no query. */
static LOCKMODE
statement_lock(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_AlterTableStmt:
		{
			LOCKMODE mode = AlterTableGetLockLevel(((AlterTableStmt *) statement)->cmds);

			return mode > ShareUpdateExclusiveLock ? mode : NoLock;
		}
		case T_CreateStmt:
			return ((CreateStmt *) statement)->partbound != NULL ? AccessExclusiveLock : NoLock;
		case T_IndexStmt:
			return ShareLock;
		case T_CreateTrigStmt:
			return ShareRowExclusiveLock;
		case T_RenameStmt:
			return ((RenameStmt *) statement)->renameType == OBJECT_INDEX ? NoLock
																		  : AccessExclusiveLock;
		case T_AlterObjectSchemaStmt:
		case T_AlterPolicyStmt:
		case T_CreatePolicyStmt:
		case T_DropStmt:
		case T_RuleStmt:
		case T_TruncateStmt:
			return AccessExclusiveLock;
		default:
			return NoLock;
	}
}

/* PostgreSQL checks rights before it locks, so that not just anyone can hold up a table. */
static bool
may_lock(Node *statement, Oid relid)
{
	if (!relation_is_distributed(relid))
		return false;
	return IsA(statement, TruncateStmt)
			   ? pg_class_aclcheck(relid, GetUserId(), ACL_TRUNCATE) == ACLCHECK_OK
			   : owns_relation(relid, GetUserId());
}

static List *
add_with_subtables(List *tables, Oid relid)
{
	ListCell *cell;

	foreach (cell, with_subtables(relid))
		if (relation_is_distributed(lfirst_oid(cell)))
			tables = list_append_unique_oid(tables, lfirst_oid(cell));
	return tables;
}

/*
 * A statement that adds or removes a partition leaves the others alone.  But the default partition
 * is searched for rows that no longer belong there, and must get no new ones meanwhile.
 */
static List *
add_default_partition(List *tables, Oid parent)
{
	return add_with_subtables(tables, get_default_partition_oid(parent));
}

static const AlterTableCmd *
partition_command(Node *statement)
{
	const AlterTableStmt *alter = (AlterTableStmt *) statement;
	const AlterTableCmd *command =
		IsA(statement, AlterTableStmt) && alter->cmds != NIL ? linitial(alter->cmds) : NULL;

	return command != NULL && command->def != NULL && IsA(command->def, PartitionCmd) ? command
																					  : NULL;
}

static List *
lockable_tables(Node *statement, List *objects)
{
	const AlterTableCmd *command = partition_command(statement);
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, objects)
	{
		const ObjectAddress *whole = object_whole(lfirst(cell));
		Oid relid = whole->objectId;

		if (whole->classId != RelationRelationId || !may_lock(statement, relid))
			continue;
		if (IsA(statement, DropStmt) && object_equal(whole, lfirst(cell)) &&
			get_rel_relispartition(relid))
		{
			Oid parent = get_partition_parent(relid, true);

			tables = add_default_partition(list_append_unique_oid(tables, parent), parent);
		}
		if (command == NULL && !IsA(statement, CreateStmt))
		{
			tables = add_with_subtables(tables, relid);
			continue;
		}
		if (command == NULL || command->subtype != AT_AttachPartition)
			tables = list_append_unique_oid(tables, relid);
		tables = add_default_partition(tables, relid);
		if (command != NULL)
			relid = RangeVarGetRelid(((PartitionCmd *) command->def)->name, NoLock, true);
		if (command != NULL && may_lock(statement, relid))
			tables = add_with_subtables(tables, relid);
	}
	return tables;
}

typedef struct Wanted
{
	List *tables;
	LOCKMODE mode;
} Wanted;

typedef struct Queue
{
	const DistTable *table;
	LOCKMODE mode;
	int node;
} Queue;

static bool
lock_tables(void *arg)
{
	const Wanted *wanted = arg;
	ListCell *cell;

	foreach (cell, wanted->tables)
		table_lock_everywhere(placed_table(lfirst_oid(cell)), wanted->mode);
	return true;
}

static bool
lock_and_let_go(void *arg)
{
	const Queue *queue = arg;

	table_lock_on(NODE_SET(queue->node), queue->table, queue->mode);
	return false;
}

static void
outwait_users(const Wanted *wanted)
{
	ListCell *cell;

	foreach (cell, wanted->tables)
	{
		foreach_node_id (node, cluster_get()->nodes)
		{
			Queue queue = {placed_table(lfirst_oid(cell)), wanted->mode, node};

			(void) lock_attempt(lock_and_let_go, &queue, NO_HURRY);
		}
	}
}

void
lock_tables_giving_way(List *tables, LOCKMODE mode)
{
	Wanted wanted = {tables, mode};
	Moment give_up = after_milliseconds(LockTimeout > 0 ? Min(LockTimeout / 2, DeadlockTimeout)
														: DeadlockTimeout);
	int patience = PATIENCE_STEP_MS;
	int queued = 0;

	if (tables == NIL || XactReadOnly || serving_link() || node_set_size(cluster_get()->nodes) == 1)
		return;

	while (!lock_attempt(lock_tables, &wanted, patience))
	{
		if (steady_clock() < give_up)
		{
			(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, patience, PG_WAIT_EXTENSION);
			CHECK_FOR_INTERRUPTS();
			patience += PATIENCE_STEP_MS;
		}
		else if (queued++ < ATTEMPTS_AFTER_QUEUEING)
		{
			outwait_users(&wanted);
			patience *= 2;
		}
		else
		{
			(void) lock_tables(&wanted);
			break;
		}
	}
}

void
lock_tables_ahead(Node *statement, List *objects)
{
	LOCKMODE mode = partition_command(statement) ? AccessExclusiveLock : statement_lock(statement);

	if (mode != NoLock)
		lock_tables_giving_way(lockable_tables(statement, objects), mode);
}
