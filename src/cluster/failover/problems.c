/*
 * problems.c
 *	  What keeps a node from serving, or failover from working.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "catalog/pg_tablespace_d.h"
#include "common/file_utils.h"
#include "common/relpath.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "base/catalog/catalog.h"
#include "cluster/etcd/etcd.h"
#include "cluster/failover/internal.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

#define DISK_CHECK_MS 1000

/* The words of one problem can change all the time, as with the length of a timeout. */
#define LOG_INTERVAL_MS 5000

/* A disk that was full must have much more room than that, or its node would come and go. */
#define LITTLE_ROOM (128 * 1024)
#define AMPLE_ROOM (4 * 1024 * 1024)

/* Only writing tells, with quotas and blocks that are reserved.  None of it reaches the disk. */
static bool
has_room(Oid tablespace, int bytes)
{
	static const PGAlignedBlock zeros;
	char *path =
		psprintf("%s/" PG_TEMP_FILE_PREFIX ".colocate", GetDatabasePath(MyDatabaseId, tablespace));
	int file = OpenTransientFile(path, O_WRONLY | O_CREAT | PG_BINARY);
	bool room = true;

	if (file < 0)
		return errno != ENOSPC && errno != EDQUOT;
	(void) unlink(path);
	for (int written = 0; room && written < bytes; written += BLCKSZ)
		room = pg_pwrite(file, zeros.data, BLCKSZ, written) == BLCKSZ;
	(void) CloseTransientFile(file);
	return room;
}

/* The database has a folder in those tablespaces that it has used. */
static void
check_disks(void)
{
	int bytes = standing_get().disk_full ? AMPLE_ROOM : LITTLE_ROOM;
	struct dirent *entry;
	DIR *links;
	bool room;

	if (node_set_size(cluster_get()->roster) == 1)
		return;
	room = has_room(DEFAULTTABLESPACE_OID, bytes);
	links = AllocateDir("pg_tblspc");
	while (room && (entry = ReadDir(links, "pg_tblspc")) != NULL)
		room = !OidIsValid(atooid(entry->d_name)) || has_room(atooid(entry->d_name), bytes);
	FreeDir(links);

	shared_lock(LW_EXCLUSIVE)->standing.disk_full = !room;
	shared_unlock();
}

void
problem_note(int node, const char *problem)
{
	int length = pg_mbcliplen(problem, (int) strlen(problem), PROBLEM_SIZE - 1);

	strlcpy(shared_lock(LW_EXCLUSIVE)->problems[node], problem, length + 1);
	shared_unlock();
}

static const char *
noted_problem(int node)
{
	char *problem = palloc(PROBLEM_SIZE);

	memcpy(problem, shared_lock(LW_SHARED)->problems[node], PROBLEM_SIZE);
	shared_unlock();
	return problem[0] != '\0' ? problem : NULL;
}

static const char *
name_of_first(NodeSet nodes)
{
	return cluster_get()->members[node_set_next(nodes, -1)].name;
}

static bool
has_branch_in_doubt(void)
{
	ListCell *cell;

	foreach (cell, branches_list())
		if (((Branch *) lfirst(cell))->doubt != DOUBT_UNEXAMINED)
			return true;
	return false;
}

static const char *
own_problem(const Cluster *cluster)
{
	Standing standing = standing_get();
	NodeSet others = cluster->nodes & ~NODE_SET(cluster->self);
	const char *impostor = impostor_reason();

	if (impostor != NULL)
		return psprintf("%c%s.", pg_ascii_toupper(impostor[0]), impostor + 1);
	if (has_gone_back())
		return "It has been put back from an older copy. If it has the last copy of a partition, it "
			   "waits for colocate.accept_loss().";
	if (standing.disk_full)
		return "Its disk is full.";
	if (node_set_has(cluster->fenced, cluster->self) && has_branch_in_doubt())
		return "It has a transaction in doubt, which may keep it from coming back. See "
			   "colocate.in_doubt there.";
	if (cluster->roster != NODE_SET(cluster->self) && standing.term_known != 0 &&
		has_lasted(Max(standing.peers.round_end, standing.term_known), 2 * LEASE_MS))
		return own_whereabouts() == WHEREABOUTS_HOME
				   ? "Its heartbeat process does not run. See max_worker_processes."
				   : "It does not find itself at its address.";
	if (!etcd_configured())
		return (standing.peers.with_etcd & others) == 0
				   ? NULL
				   : psprintf("It has no colocate.etcd_endpoints, unlike node \"%s\".",
							  name_of_first(standing.peers.with_etcd & others));
	if (cluster->secret != NULL && !cluster->removed && standing.term_known != 0 &&
		has_lasted(Max(standing.etcd_tried, standing.term_known), 2 * LEASE_MS))
		return "Its lease keeper does not run. See max_worker_processes.";
	if ((standing.peers.elsewhere & others) != 0)
		return psprintf("It uses another etcd than node \"%s\".",
						name_of_first(standing.peers.elsewhere & others));
	return noted_problem(cluster->self);
}

const char *
node_problem(int node)
{
	const Cluster *cluster = cluster_get();

	if (node == cluster->self)
		return own_problem(cluster);
	return node_set_has(standing_get().peers.heard | cluster->fenced, node) ? noted_problem(node)
																			: NULL;
}

void
problems_log(void)
{
	static char logged[MAX_NODES][PROBLEM_SIZE];
	static Moment quiet_until[MAX_NODES];
	const Cluster *cluster = cluster_get();

	foreach_node_id (node, cluster->roster)
	{
		const char *problem = node_problem(node);

		if (problem == NULL)
			logged[node][0] = '\0';
		else if (strncmp(problem, logged[node], PROBLEM_SIZE - 1) != 0 &&
				 steady_clock() >= quiet_until[node])
		{
			ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("node \"%s\" has a problem", cluster->members[node].name),
					errdetail_internal("%s", problem));
			strlcpy(logged[node], problem, PROBLEM_SIZE);
			quiet_until[node] = after_milliseconds(LOG_INTERVAL_MS);
		}
	}
}

PG_FUNCTION_INFO_V1(colocate_node_problem);

Datum
colocate_node_problem(PG_FUNCTION_ARGS)
{
	int node = PG_GETARG_INT32(0);
	const char *problem;

	if (node < 0 || node >= MAX_NODES || !node_set_has(cluster_get()->roster, node) ||
		(problem = node_problem(node)) == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}

PG_FUNCTION_INFO_V1(colocate_reachable_nodes);

/* They are tried together, so several that hang take no longer than one. */
Datum
colocate_reachable_nodes(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) nodes_reachable(cluster_get()->nodes));
}

void
problems_init(void)
{
	worker_register_task(check_disks, DISK_CHECK_MS);
}
