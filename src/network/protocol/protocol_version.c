/*
 * protocol_version.c
 *	  The part of the handshake in which two nodes find out whether they understand each other.
 *
 * The protocol version stands for the form of our messages, and is agreed on.
 * Plans and values travel in forms that the server and the compiler decide.
 * Those cannot be converted, so a hash of this ABI must be equal.
 */
#include "postgres.h"

#include "catalog/catversion.h"
#include "common/hashfn.h"
#include "executor/instrument.h"
#include "mb/pg_wchar.h"
#include "nodes/extensible.h"
#include "storage/fd.h"
#include "storage/fileset.h"
#include "utils/guc.h"

#include "network/codec/codec.h"
#include "network/protocol/internal.h"

/* More than any node takes, even if the running server has appended fields to it. */
#define ROOM_FOR_NODE 2048

typedef struct Dialect
{
	int oldest;
	int newest;
	uint64 abi;
} Dialect;

static uint64
hash_text(uint64 hash, char *text)
{
	hash = hash_bytes_extended((unsigned char *) text, (int) strlen(text), hash);
	pfree(text);
	return hash;
}

/*
 * The server reads a printed node's fields by position and ignores their
 * names, so one that a minor release or a fork has added would shift the rest.
 * An empty node shows the fields that this server prints.
 */
static uint64
hash_node_fields(uint64 hash, NodeTag tag)
{
	static const CustomScanMethods no_methods = {.CustomName = "none"};
	Node *node = palloc0(ROOM_FOR_NODE);

	NodeSetTag(node, tag);
	if (IsA(node, Const))
		((Const *) node)->constisnull = true;
	else if (IsA(node, CustomScan))
		((CustomScan *) node)->methods = &no_methods;
	else if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;

		/* Each kind prints other fields. */
		for (entry->rtekind = RTE_RELATION; entry->rtekind < RTE_RESULT; entry->rtekind++)
			hash = hash_text(hash, nodeToString(entry));
	}
	hash = hash_text(hash, nodeToString(node));
	pfree(node);
	return hash;
}

static uint64
hash_abi(void)
{
	/* The first and last tag of each run of the nodes that a finished plan may hold. */
	static const NodeTag tags[][2] = {
		{T_PlannedStmt, T_PlannedStmt},
		{T_Result, T_PlanInvalItem},
		{T_Var, T_OnConflictExpr},
		{T_Alias, T_TableFunc},
		{T_RangeTblEntry, T_WithCheckOption},
		{T_SortGroupClause, T_GroupingSet},
		{T_MergeAction, T_MergeAction},
	};

	static const uint64 facts[] = {
		/* The fields of our own plan nodes, which the Makefile takes from executor/plan_nodes.h. */
		COLOCATE_PLAN_NODES,

		/* The OIDs of built-in objects, which travel as they are. */
		CATALOG_VERSION_NO,

		/* Values, TIDs and the server's structs that are sent as they lie in memory. */
		sizeof(Datum),
		FLOAT8PASSBYVAL,
		ALIGNOF_DOUBLE,
		MAXIMUM_ALIGNOF,
		NAMEDATALEN,
		BLCKSZ,
		sizeof(Instrumentation),
		sizeof(FileSet),
	};
	uint64 hash = hash_bytes_extended((const unsigned char *) facts, sizeof(facts), 0);

	for (size_t run = 0; run < lengthof(tags); run++)
		for (NodeTag tag = tags[run][0]; tag <= tags[run][1]; tag++)
			hash = hash_node_fields(hash, tag);
	return hash;
}

static Dialect
own_dialect(void)
{
	static uint64 abi;
	Dialect own = {OLDEST_PROTOCOL_VERSION, NEWEST_PROTOCOL_VERSION};

	if (abi == 0)
		abi = hash_abi();
	own.abi = abi;

#ifdef COLOCATE_FAULT_POINTS
	{
		/* A test plays another build by giving its versions, and a change to its ABI. */
		FILE *file = AllocateFile("colocate.fault_point.protocol", "r");
		char text[64];

		if (file != NULL && fgets(text, sizeof(text), file) != NULL)
		{
			char *rest = text;

			own.oldest = (int) strtol(rest, &rest, 10);
			own.newest = (int) strtol(rest, &rest, 10);
			own.abi += strtol(rest, &rest, 10);
		}
		if (file != NULL)
			FreeFile(file);
	}
#endif
	return own;
}

/* What else must be equal, in words, since an administrator can see to these. */
static char *
describe_platform(void)
{
#ifdef WORDS_BIGENDIAN
	const char *order = "big";
#else
	const char *order = "little";
#endif

	return psprintf("PostgreSQL %s, %d-bit %s-endian, encoding %s", PG_MAJORVERSION,
					SIZEOF_VOID_P * 8, order, GetDatabaseEncodingName());
}

static char *
describe_release(void)
{
	return psprintf("colocate %s on PostgreSQL %s", COLOCATE_VERSION,
					GetConfigOption("server_version", false, false));
}

static char *
describe_versions(Dialect dialect)
{
	return dialect.oldest == dialect.newest
			   ? psprintf("version %d", dialect.newest)
			   : psprintf("versions %d to %d", dialect.oldest, dialect.newest);
}

static void
write_dialect(StringInfo out, Dialect dialect)
{
	pq_sendint32(out, dialect.oldest);
	pq_sendint32(out, dialect.newest);
	pq_sendint64(out, dialect.abi);
}

static Dialect
read_dialect(StringInfo in)
{
	Dialect dialect;

	dialect.oldest = (int) pq_getmsgint(in, 4);
	dialect.newest = (int) pq_getmsgint(in, 4);
	dialect.abi = pq_getmsgint64(in);
	return dialect;
}

/* Zero if there is none. */
static int
newest_in_common(Dialect a, Dialect b)
{
	int version = Min(a.newest, b.newest);

	return version >= Max(a.oldest, b.oldest) ? version : 0;
}

void
protocol_write_offer(StringInfo out)
{
	write_dialect(out, own_dialect());
}

void
protocol_write_answer(StringInfo out)
{
	write_dialect(out, own_dialect());
	string_write(out, describe_release());
	string_write(out, describe_platform());
}

void
protocol_check_answer(StringInfo answer)
{
	Dialect own = own_dialect();
	Dialect theirs = read_dialect(answer);
	const char *release = string_read(answer);
	const char *platform = string_read(answer);
	int version = newest_in_common(own, theirs);

	if (release == NULL || platform == NULL)
		ereport(FATAL, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the caller did not say what it runs"));
	if (version == 0)
		ereport(
			FATAL, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("the caller speaks protocol %s, but this node speaks %s",
				   describe_versions(theirs), describe_versions(own)),
			errdetail("The caller runs %s, and this node runs %s.", release, describe_release()),
			errhint("Install the same build of colocate on all nodes, and restart them."));
	if (strcmp(platform, describe_platform()) != 0)
		ereport(FATAL, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the caller runs %s, but this node runs %s", platform, describe_platform()));
	if (theirs.abi != own.abi)
		ereport(
			FATAL, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("the caller lays out plans and values differently from this node"),
			errdetail("The caller runs %s, and this node runs %s.", release, describe_release()),
			errhint("Install the same builds of PostgreSQL and colocate on all nodes, and "
					"restart them."));

	ereport(DEBUG1, errmsg_internal("the link speaks protocol version %d", version));
}
