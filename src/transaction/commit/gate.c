/*
 * gate.c
 *	  Holds back the commits that a node coordinates, so that a restore point finds none half done.
 *
 * Each node has a *gate*, a heavyweight lock.  A coordinator holds it from before its decision
 * until all participants have committed, in a mode that other coordinators share.  The gates of all
 * nodes are *closed* by taking them in a conflicting mode.  LockAcquire() queues a newcomer behind
 * conflicting waiters, so neither side starves.
 *
 * Gates are closed in node order, and a committer waits for no other lock while inside, so there is
 * no deadlock.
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
#define CLOSER_MODE ShareLock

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
	gate_leave();
	if (pq_getmsgbyte(body))
		acquire(CLOSER_MODE);
}

static StringInfo
gate_body(bool close)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, close);
	return body;
}

void
gates_close(NodeSet nodes)
{
	foreach_node_id (node, nodes)
		request_wait(request_send(node, REQUEST_GATE, EFFECT_LOCKS, gate_body(true)));
}

void
gates_open(NodeSet nodes)
{
	foreach_node_id (node, nodes)
		request_post(node, REQUEST_GATE, EFFECT_READS, gate_body(false));
	requests_flush();
}

void
gate_init(void)
{
	request_register_special(REQUEST_GATE, handle_gate, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
}
