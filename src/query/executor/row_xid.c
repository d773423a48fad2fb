/*
 * row_xid.c
 *	  Telling whether the transaction id in a row is that of the session's transaction.
 *
 * A transaction has another id on each node.  A row shows that of its primary, while
 * pg_current_xact_id() gives the coordinator's.  xid_rewrite.c decides where the one
 * is translated into the other.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "libpq/pqformat.h"

#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

/* What one call in a plan has learnt of the nodes. */
typedef struct NodeXids
{
	TransactionId own; /* the transaction that it holds for */
	NodeSet asked;
	TransactionId xids[MAX_NODES];
} NodeXids;

Oid
session_xid_function(void)
{
	static const Oid arguments[] = {XIDOID, TIDOID, INT4OID, XIDOID, BOOLOID};

	return catalog_function("session_xid", lengthof(arguments), arguments, false);
}

Oid
stored_xmin_function(void)
{
	static const Oid arguments[] = {XIDOID, TIDOID, INT4OID, OIDOID};

	return catalog_function("stored_xmin", lengthof(arguments), arguments, false);
}

static void
serve_xid(StringInfo body, StringInfo reply)
{
	pq_sendint32(reply, GetTopTransactionIdIfAny());
}

/*
 * One answer serves the whole statement, even if it is "none yet".  The node is asked when
 * its first row is at hand.  If that row is the statement's own work, the node has its id by
 * then.  If not, the statement reads by a snapshot, which shows nothing that is written later.
 */
static TransactionId
xid_on_node(FmgrInfo *call, int node, TransactionId own)
{
	NodeXids *known = call->fn_extra;

	if (node == cluster_get()->self)
		return GetTopTransactionIdIfAny();
	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot compare the transaction id of a row that has been shuffled"),
				errhint("Set colocate.shuffle to off."));

	if (known == NULL)
		call->fn_extra = known = MemoryContextAllocZero(call->fn_mcxt, sizeof(NodeXids));
	if (known->own != own)
		*known = (NodeXids){own};
	if (!node_set_has(known->asked, node))
	{
		StringInfo reply;

		writes_flush();
		reply = request_wait(request_send(node, REQUEST_TRANSACTION_ID, EFFECT_READS, NULL));
		known->xids[node] = pq_getmsgint(reply, 4);
		known->asked |= NODE_SET(node);
		destroy_string(reply);
	}
	return known->xids[node];
}

static int
node_of_row(int table_id, const ItemPointerData *tid)
{
	const Zone *zone = dist_table_by_id(table_id)->zone;
	ItemPointerData local;
	int partition = global_tid_split(tid, &local);

	if (partition >= zone->npartitions)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("zone \"%s\" has no partition %d", zone->name, partition));
	return zone->partitions[partition].primary;
}

PG_FUNCTION_INFO_V1(colocate_session_xid);

/*
 * A row's xmin or xmax for comparing with "own", the transaction's id on the coordinator.  With
 * is_version, the value that it is compared with is equal to "own", but may also be an xmin
 * that the client has read earlier.
 */
Datum
colocate_session_xid(PG_FUNCTION_ARGS)
{
	TransactionId xid = DatumGetTransactionId(PG_GETARG_DATUM(0));
	int table_id = PG_GETARG_INT32(2);
	TransactionId own = DatumGetTransactionId(PG_GETARG_DATUM(3));
	int node = node_of_row(table_id, (ItemPointer) PG_GETARG_POINTER(1));

	if (TransactionIdIsNormal(xid) && xid == xid_on_node(fcinfo->flinfo, node, own))
		PG_RETURN_TRANSACTIONID(own);
	if (xid != own)
		PG_RETURN_TRANSACTIONID(xid);

	/* Another transaction had the same number on the row's node.  The next try gets a new one. */
	if (PG_GETARG_BOOL(4))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("transaction id %u could mean this transaction or an earlier one", xid),
				errhint("Run the transaction again."));
	PG_RETURN_TRANSACTIONID(FrozenTransactionId);
}

PG_FUNCTION_INFO_V1(colocate_stored_xmin);

/*
 * The executor tells the transaction's own rows by their xmin, so in a row that is fetched from
 * another node the access method may have put an id of this one.  This undoes that.
 */
Datum
colocate_stored_xmin(PG_FUNCTION_ARGS)
{
	TransactionId xmin = DatumGetTransactionId(PG_GETARG_DATUM(0));
	ItemPointer tid = (ItemPointer) PG_GETARG_POINTER(1);
	int table_id = PG_GETARG_INT32(2);
	Oid subtable = PG_GETARG_OID(3);

	if ((xmin == FrozenTransactionId || TransactionIdIsCurrentTransactionId(xmin)) &&
		!serving_link() && node_of_row(table_id, tid) != cluster_get()->self)
	{
		Relation shell = table_open(
			OidIsValid(subtable) ? subtable : dist_table_by_id(table_id)->relid, AccessShareLock);

		xmin = row_stored_xmin(shell, tid, xmin);
		table_close(shell, NoLock);
	}
	PG_RETURN_TRANSACTIONID(xmin);
}

void
row_xid_init(void)
{
	request_register(REQUEST_TRANSACTION_ID, serve_xid);
}
