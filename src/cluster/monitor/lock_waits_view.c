/*
 * lock_waits_view.c
 *	  The function behind the view colocate.lock_waits.
 *
 * It tells no more than pg_locks and pg_prepared_xacts, which anybody may read.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "cluster/monitor/internal.h"
#include "ddl/schema/schema.h"
#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"
#include "transaction/advisory/advisory.h"
#include "transaction/commit/commit.h"
#include "transaction/deadlock/deadlock.h"

/* On the wire, the lock's type and mode, its relation and the blocker's gid follow as strings. */
typedef struct ShownWait
{
	int node;
	int pid;
	Origin origin;
	TimestampTz since;
	int partition; /* or -1 */
	Blocker blocker;
} ShownWait;

static const char *
lock_type(const LOCKTAG *tag)
{
	if (is_ddl_lock(tag))
		return "colocate ddl";
	if (is_partition_lock(tag))
		return "colocate move";
	if (is_gate_lock(tag))
		return "colocate snapshot";
	return LockTagTypeNames[is_auxiliary_lock(tag) ? LOCKTAG_ADVISORY : tag->locktag_type];
}

static Oid
tagged_relation(const LOCKTAG *tag)
{
	switch (tag->locktag_type)
	{
		case LOCKTAG_RELATION:
		case LOCKTAG_RELATION_EXTEND:
		case LOCKTAG_PAGE:
		case LOCKTAG_TUPLE:
			return tag->locktag_field2;
		default:
			return InvalidOid;
	}
}

/*
 * A backend that wants a row waits for the transaction that has it, and that lock names no table.
 * But it holds a lock on the tuple meanwhile (heap_acquire_tuplock()), which does.
 */
static Oid
awaited_relation(const LockInstanceData *waiter, const LockData *locks)
{
	for (int i = 0; waiter->locktag.locktag_type == LOCKTAG_TRANSACTION && i < locks->nelements;
		 i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (lock->pid == waiter->pid && lock->locktag.locktag_type == LOCKTAG_TUPLE)
			return tagged_relation(&lock->locktag);
	}
	return tagged_relation(&waiter->locktag);
}

/* The table as its user knows it.  NULL if there is none, or its creation has not committed. */
static const char *
table_name(Oid relid)
{
	const DistTable *table;
	const char *schema;
	const char *name;

	if (get_rel_relkind(relid) == RELKIND_INDEX)
		relid = IndexGetRelation(relid, true);
	if (OidIsValid(leaf_parent(relid)))
		relid = leaf_parent(relid);
	table = OidIsValid(relid) ? placed_table(relid) : NULL;
	if (table != NULL && table->is_directory)
		relid = table->directory_of;

	schema = get_namespace_name(get_rel_namespace(relid));
	name = get_rel_name(relid);
	return schema != NULL && name != NULL ? quote_qualified_identifier(schema, name) : NULL;
}

/* NULL if it has ended meanwhile. */
static char *
prepared_gid(TransactionId xid)
{
	static const char *const query = "SELECT gid FROM pg_catalog.pg_prepared_xact()"
									 " WHERE transaction OPERATOR(pg_catalog.=) $1";
	MemoryContext caller = CurrentMemoryContext;
	Datum argument = TransactionIdGetDatum(xid);
	Oid type = XIDOID;
	char *gid = NULL;

	SPI_connect();
	if (SPI_execute_with_args(query, 1, &type, &argument, NULL, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not read pg_prepared_xacts");
	if (SPI_processed > 0)
		gid = MemoryContextStrdup(caller,
								  SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	return gid;
}

static void
write_waits(StringInfo out, const LockInstanceData *waiter, const LockData *locks)
{
	Oid relid = awaited_relation(waiter, locks);
	const char *table = table_name(relid);
	ShownWait wait = {cluster_get()->self, waiter->pid, origin_of(waiter->leaderPid),
					  waiter->waitStart, leaf_partition(relid)};
	ListCell *cell;

	foreach (cell, blockers_of(waiter, locks))
	{
		wait.blocker = *(Blocker *) lfirst(cell);
		appendBinaryStringInfo(out, (char *) &wait, sizeof(wait));
		string_write(out, lock_type(&waiter->locktag));
		string_write(out,
					 GetLockmodeName(waiter->locktag.locktag_lockmethodid, waiter->waitLockMode));
		string_write(out, table);
		string_write(out, wait.blocker.pid == 0 ? prepared_gid(wait.blocker.prepared) : NULL);
	}
}

static void
serve_waits(StringInfo body, StringInfo reply)
{
	const LockData *locks = GetLockStatusData();

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];
		const PGPROC *process = lock->waitLockMode != NoLock ? BackendPidGetProc(lock->pid) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (process != NULL && process->databaseId == MyDatabaseId)
			write_waits(reply, lock, locks);
	}
}

static NullableDatum
text_or_null(const char *value)
{
	return (NullableDatum){value != NULL ? CStringGetTextDatum(value) : (Datum) 0, value == NULL};
}

static NullableDatum
pid_or_null(int pid)
{
	return (NullableDatum){Int32GetDatum(pid), pid == 0};
}

static NullableDatum
node_of(const Origin *origin)
{
	return text_or_null(origin->pid != 0 ? cluster_get()->members[origin->node].name : NULL);
}

static void
put_wait(ReturnSetInfo *result, const ShownWait *wait, StringInfo strings)
{
	const char *type = string_read(strings);
	const char *mode = string_read(strings);
	const char *table = string_read(strings);
	const char *gid = string_read(strings);
	NullableDatum columns[] = {text_or_null(cluster_get()->members[wait->node].name),
							   text_or_null(type),
							   text_or_null(mode),
							   text_or_null(table),
							   {Int32GetDatum(wait->partition), wait->partition < 0},
							   {TimestampTzGetDatum(wait->since), wait->since == 0},
							   pid_or_null(wait->pid),
							   node_of(&wait->origin),
							   pid_or_null(wait->origin.pid),
							   pid_or_null(wait->blocker.pid),
							   text_or_null(gid),
							   node_of(&wait->blocker.origin),
							   pid_or_null(wait->blocker.origin.pid)};
	Datum values[lengthof(columns)];
	bool nulls[lengthof(columns)];

	for (int i = 0; i < lengthof(columns); i++)
	{
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(colocate_read_lock_waits);

Datum
colocate_read_lock_waits(PG_FUNCTION_ARGS)
{
	StringInfo replies = ask_all_nodes(REQUEST_READ_LOCK_WAITS, "lock waits");

	InitMaterializedSRF(fcinfo, 0);
	while (replies->cursor < replies->len)
	{
		ShownWait wait;

		pq_copymsgbytes(replies, (char *) &wait, sizeof(wait));
		put_wait((ReturnSetInfo *) fcinfo->resultinfo, &wait, replies);
	}
	return (Datum) 0;
}

void
lock_waits_view_init(void)
{
	answer_all_nodes(REQUEST_READ_LOCK_WAITS, serve_waits);
}
