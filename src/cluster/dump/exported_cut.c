/*
 * exported_cut.c
 *	  Makes an exported snapshot cover every node, as a parallel pg_dump needs.
 *
 * The exporter's cut goes into a file beside PostgreSQL's own, which a restart
 * removes with those.  It is named after the transaction, with whose number the
 * identifier of each of its snapshots begins.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "utils/fmgroids.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/dump/internal.h"
#include "network/link/link.h"
#include "transaction/snapshot/snapshot.h"

/* ExportSnapshot() begins an identifier with the virtual transaction id, as "%08X-%08X". */
#define TRANSACTION_NAME_LENGTH 17
#define PATH_FORMAT "pg_snapshots/%s.colocate"

/* Empty unless this transaction has exported its cut. */
static char own_path[MAXPGPATH];

static void
export_cut(void)
{
	StringInfo cut = makeStringInfo();
	VirtualTransactionId own;
	FILE *file;

	if (!cut_export(cut))
		return;
	GET_VXID_FROM_PGPROC(own, *MyProc);
	snprintf(own_path, sizeof(own_path), PATH_FORMAT,
			 psprintf("%08X-%08X", vxid_process(own), own.localTransactionId));
	if ((file = AllocateFile(own_path, PG_BINARY_W)) == NULL ||
		fwrite(cut->data, cut->len, 1, file) != 1 || FreeFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", own_path));
}

/* NULL if there is no such file. */
static StringInfo
read_cut(const char *path)
{
	FILE *file = AllocateFile(path, PG_BINARY_R);
	StringInfo cut = makeStringInfo();
	char buffer[1024];

	if (file == NULL && errno == ENOENT)
		return NULL;
	while (file != NULL && !feof(file) && !ferror(file))
		appendBinaryStringInfo(cut, buffer, (int) fread(buffer, 1, sizeof(buffer), file));
	if (file == NULL || ferror(file))
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
	FreeFile(file);
	return cut;
}

/* PostgreSQL has checked the identifier. */
static void
import_cut(const char *identifier)
{
	char *path = psprintf(PATH_FORMAT, pnstrdup(identifier, TRANSACTION_NAME_LENGTH));
	StringInfo cut = read_cut(path);
	struct stat status;

	cut_import(cut);

	/*
	 * Until cut_import() pinned the epoch, only the exporter's pin kept a move from removing
	 * replicas that the cut reads.  The exporter removes its file before it unpins, so if the file
	 * is still there, one of the two pins has held all along.
	 */
	if (cut != NULL && stat(path, &status) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not import the requested snapshot"),
				errdetail("The transaction that exported it has ended."));
}

void
exported_cut_watch_function(Oid function)
{
	if (function == F_PG_EXPORT_SNAPSHOT && !own_path[0] && !is_link_backend() && catalog_ready())
		export_cut();
}

void
exported_cut_utility(UtilityCall *call)
{
	const VariableSetStmt *set = (VariableSetStmt *) call->statement->utilityStmt;
	bool imports = IsA(set, VariableSetStmt) && set->kind == VAR_SET_MULTI &&
				   strcmp(set->name, "TRANSACTION SNAPSHOT") == 0;

	utility_call_continue(call);
	if (imports && catalog_ready())
		import_cut(strVal(&linitial_node(A_Const, set->args)->val));
}

void
exported_cut_remove(void)
{
	if (own_path[0] && unlink(own_path) != 0 && errno != ENOENT)
		ereport(WARNING, errcode_for_file_access(),
				errmsg("could not remove file \"%s\": %m", own_path));
	own_path[0] = '\0';
}
