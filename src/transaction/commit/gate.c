/*
 * gate.c
 *	  Holds back the commits that a node coordinates, so that a reader finds none half done.
 *
 * Each node has a *gate*, a heavyweight lock.  A coordinator holds it from before its decision
 * until all participants have committed, in a mode that other coordinators share.  A reader whose
 * snapshots disagreed *closes* the gates of all nodes by taking them in a conflicting mode.
 * LockAcquire() queues a newcomer behind conflicting waiters, so neither side starves.
 *
 * Readers close gates in node order, and a committer waits for no other lock while inside, so there
 * is no deadlock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"

#include "network/link/link.h"
#include "transaction/commit/internal.h"

#define COMMITTER_MODE RowExclusiveLock
#define READER_MODE ShareLock

/* A reader that is stuck elsewhere holds back this node's commits no longer than this. */
#define MAX_CLOSED_MS 1000

typedef enum GateAction
{
	GATE_OPEN,
	GATE_CLOSE,
	GATE_HOLD
} GateAction;

static LOCKMODE held = NoLock;

/* The functions for advisory locks use 1 and 2 in the last field, so users cannot take it. */
static LOCKTAG
gate_tag(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0x636F6C6F, 0x67617465, 3);
	return tag;
}

bool
is_gate_lock(const LOCKTAG *tag)
{
	LOCKTAG own = gate_tag();

	return memcmp(tag, &own, sizeof(LOCKTAG)) == 0;
}

static void
acquire(LOCKMODE mode)
{
	LOCKTAG tag = gate_tag();
	int saved = LockTimeout;

	/* lock_timeout is meant for waits for other users' locks, and must not fail a commit here. */
	LockTimeout = 0;
	PG_TRY();
	{
		(void) LockAcquire(&tag, mode, true, false);
		held = mode;
	}
	PG_FINALLY();
	{
		LockTimeout = saved;
	}
	PG_END_TRY();
}

void
gate_pass(void)
{
	acquire(COMMITTER_MODE);
}

void
gate_leave(void)
{
	LOCKTAG tag = gate_tag();

	if (held != NoLock)
		LockRelease(&tag, held, true);
	held = NoLock;
}

static void
handle_gate(StringInfo body, StringInfo reply)
{
	GateAction action = pq_getmsgbyte(body);

	gate_leave();
	if (action == GATE_OPEN)
	{
		serve_release();
		return;
	}
	acquire(READER_MODE);

	/* This keeps our transaction open, so that the reader's abort reaches it and opens the gate. */
	serve_hold();
	if (serving_link() && action == GATE_CLOSE)
		serve_when_idle(gate_leave, MAX_CLOSED_MS);
}

static StringInfo
gate_body(GateAction action)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, action);
	return body;
}

static void
close_in_order(NodeSet nodes, GateAction action, RequestEffect effect)
{
	StringInfo body = gate_body(action);

	foreach_node_id (node, nodes)
		request_wait(request_send(node, REQUEST_GATE, effect, body));
}

void
gates_close(NodeSet nodes)
{
	close_in_order(nodes, GATE_CLOSE, EFFECT_READS);
}

void
gates_hold(NodeSet nodes)
{
	close_in_order(nodes, GATE_HOLD, EFFECT_LOCKS);
}

void
gates_open(NodeSet nodes)
{
	StringInfo body = gate_body(GATE_OPEN);

	foreach_node_id (node, nodes)
		request_post(node, REQUEST_GATE, EFFECT_READS, body);
	requests_flush();
}

void
gate_init(void)
{
	request_register_special(REQUEST_GATE, handle_gate, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
}
