/*
 * membership_probe.c
 *	  Finds out whether any database of this server is a cluster's member.
 *
 * Only a process in a database can read its catalog, so one is started for the
 * question.  Shared memory would not do: it knows nothing of a database until
 * that one's worker has run, and nothing of one that takes no connections.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "libpq-fe.h"
#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "ddl/guard/internal.h"
#include "transaction/daemon/daemon.h"

typedef struct Probe
{
	Oid database;
	PGPROC *asker;
	int asker_pid;
	bool answered;
	Membership answer;
	int nroles;
	Oid roles[FLEXIBLE_ARRAY_MEMBER]; /* the answer clears those that are not shared */
} Probe;

PGDLLEXPORT void colocate_membership_probe_main(Datum arg);

/* An empty string if the address lacks it. */
static const char *
address_part(const char *address, const char *keyword)
{
	PQconninfoOption *options = PQconninfoParse(address, NULL);
	const char *value = "";

	for (const PQconninfoOption *option = options; option && option->keyword; option++)
		if (strcmp(option->keyword, keyword) == 0 && option->val)
			value = pstrdup(option->val);
	PQconninfoFree(options);
	return value;
}

static uint64
server_hash(const char *address)
{
	const char *server = psprintf("%s %s %s", address_part(address, "host"),
								  address_part(address, "hostaddr"), address_part(address, "port"));

	return hash_bytes_extended((const unsigned char *) server, (int) strlen(server), 0);
}

/* Not from the cache, which refuses a database whose extension awaits an update. */
static Membership
own_membership(void)
{
	Membership result = {0};
	CatalogScan scan;
	bool formed = false;
	int self = -1;

	if (!catalog_ready())
		return result;
	for (catalog_scan_begin(&scan, CATALOG_CLUSTER, 0, NULL); catalog_scan_next(&scan);)
	{
		const char *role = catalog_text(&scan, CLUSTER_LINK_ROLE);

		self = catalog_int(&scan, CLUSTER_SELF);
		formed = catalog_datum(&scan, CLUSTER_UUID) != 0;
		namestrcpy(&result.cluster, catalog_text(&scan, CLUSTER_NAME));
		namestrcpy(&result.link_role, role ? role : "");
	}
	for (catalog_scan_begin(&scan, CATALOG_MEMBER, 0, NULL); catalog_scan_next(&scan);)
	{
		const char *address = catalog_text(&scan, MEMBER_CONNINFO);
		bool is_removed = strcmp(catalog_text(&scan, MEMBER_STATE), "removed") == 0;

		if (catalog_int(&scan, MEMBER_ID) == self)
		{
			namestrcpy(&result.node, catalog_text(&scan, MEMBER_NAME));
			result.is_member =
				formed && !is_removed &&
				strcmp(address_part(address, "dbname"), get_database_name(MyDatabaseId)) == 0;
		}
		else if (!is_removed)
			result.peers[result.npeers++] = server_hash(address);
	}
	return result;
}

void
colocate_membership_probe_main(Datum arg)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(arg));
	Probe *probe = segment ? dsm_segment_address(segment) : NULL;

	/* As a parallel worker does, so that the asker's locks are no obstacle. */
	if (probe == NULL || !BecomeLockGroupMember(probe->asker, probe->asker_pid))
		return;
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(probe->database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	StartTransactionCommand();
	probe->answer = own_membership();
	for (int i = 0; i < probe->nroles; i++)
		if (!object_is_shared(AuthIdRelationId, probe->roles[i]))
			probe->roles[i] = InvalidOid;
	CommitTransactionCommand();
	probe->answered = true;
}

static void
stop_probe(int code, Datum handle)
{
	TerminateBackgroundWorker((BackgroundWorkerHandle *) DatumGetPointer(handle));
}

static Membership
ask_probe(Oid database, List *roles, List **shared)
{
	BackgroundWorker worker = process_describe("colocate probe", "colocate_membership_probe_main");
	dsm_segment *segment = dsm_create(sizeof(Probe) + list_length(roles) * sizeof(Oid), 0);
	Probe *probe = dsm_segment_address(segment);
	BackgroundWorkerHandle *handle;
	Membership answer;

	*probe = (Probe){.database = database, .asker = MyProc, .asker_pid = MyProcPid};
	for (; probe->nroles < list_length(roles); probe->nroles++)
		probe->roles[probe->nroles] = list_nth_oid(roles, probe->nroles);
	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	worker.bgw_notify_pid = MyProcPid;
	BecomeLockGroupLeader();
	if (!RegisterDynamicBackgroundWorker(&worker, &handle))
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("could not find out whether database \"%s\" is in a cluster",
					   get_database_name(database)),
				errdetail("No background worker is free."),
				errhint("Try again, or raise max_worker_processes."));

	PG_ENSURE_ERROR_CLEANUP(stop_probe, PointerGetDatum(handle));
	(void) WaitForBackgroundWorkerShutdown(handle);
	PG_END_ENSURE_ERROR_CLEANUP(stop_probe, PointerGetDatum(handle));

	if (!probe->answered)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not find out whether database \"%s\" is in a cluster",
					   get_database_name(database)),
				errhint("The server's log says why."));
	answer = probe->answer;
	for (int i = 0; i < probe->nroles; i++)
		if (OidIsValid(probe->roles[i]))
			*shared = lappend_oid(*shared, probe->roles[i]);
	dsm_detach(segment);
	return answer;
}

Membership
membership_and_roles(Oid database, List *roles, List **shared)
{
	*shared = NIL;

	/* Single-user mode is for repairs, and nothing connects to a half dropped database. */
	if (!IsUnderPostmaster || database_is_invalid_oid(database))
		return (Membership){0};
	return ask_probe(database, roles, shared);
}

Membership
membership_of(Oid database)
{
	List *unused;

	return database == MyDatabaseId ? own_membership()
									: membership_and_roles(database, NIL, &unused);
}
