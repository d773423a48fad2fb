/*
 * protocol.h
 *	  The messages that a link carries, each as one CopyData.
 *
 * A message begins with its body, which is thus aligned, and ends with a
 * trailer.  The handshake has shown that both sides lay these out alike.
 */
#ifndef COLOCATE_PROTOCOL_H
#define COLOCATE_PROTOCOL_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

#include "network/link/request.h"

/* The statement with which a connection becomes a link. */
#define LINK_VARIABLE "colocate.link"
#define LINK_STATEMENT "SHOW " LINK_VARIABLE

/* The client's transaction for which a backend works. */
typedef struct Origin
{
	int32 node;
	int32 pid;
	TimestampTz start;
} Origin;

/* What a node's transaction holds, from least to most. */
typedef enum Holding
{
	HOLDS_NOTHING,
	HOLDS_READS,
	HOLDS_LOCKS,
	HOLDS_WRITES
} Holding;

static inline Holding
effect_holding(RequestEffect effect)
{
	return effect == EFFECT_WRITES	? HOLDS_WRITES
		   : effect == EFFECT_LOCKS ? HOLDS_LOCKS
									: HOLDS_READS;
}

/* Between body and trailer stand the user's name and, if they changed, the settings. */
typedef struct RequestTrailer
{
	uint64 number;
	int32 body_length;
	uint8 kind;
	bool wants_reply;

	/* The rest is unused by control requests. */
	uint8 effect;
	bool autonomous;
	uint8 isolation;
	bool read_only;
	bool has_settings;
	int32 security_context;
	int32 kept_levels; /* of the node's open transaction levels; the others were released */
	int32 level;	   /* the one to run in; 1 is the top */
	CommandId command;
	int64 epoch;  /* the coordinator's latest */
	int64 pinned; /* the oldest that its transaction has used */
	TimestampTz statement_start;
	Origin origin;
} RequestTrailer;

/* What the commit must know of a transaction's writes.  Either may err towards more. */
typedef struct WriteFacts
{
	NodeSet sole;	  /* these nodes have the only copy of something that it wrote */
	bool refers;	  /* it wrote rows that rely on a lock on another row */
	uint32 row_locks; /* taken on this node, but not for foreign keys; a link keeps its node's */
} WriteFacts;

/* As far as this backend has seen them, or has been told in replies. */
extern WriteFacts write_facts;

/* A reply also answers for the posts before it.  A post that fails gets one of its own. */
typedef struct ReplyTrailer
{
	uint64 number;
	XLogRecPtr progress; /* see progress.h */
	WriteFacts facts;
	CommandId next_command; /* not yet used on the node; zero if it is not ahead */
	uint8 holds;
	bool failed; /* the body is an error */
} ReplyTrailer;

/* How a handler differs from those of request_register(). */
#define HANDLER_CONTROL 0x01   /* ends transactions, so none is set up for it */
#define HANDLER_ANY_USER 0x02  /* the session's user need not exist on the node */
#define HANDLER_ANY_EPOCH 0x04 /* works while nodes disagree about placement, or are fenced */
#define HANDLER_PRELUDE 0x08   /* its reply may leave with that of the next request */
#define HANDLER_COMMITS 0x10   /* what it writes commits before the reply, by itself */
#define HANDLER_NO_ROWS 0x20   /* reads no table, and so leaves no predicate locks */

typedef struct Handler
{
	RequestHandler run;
	int flags;
} Handler;

extern void request_register_special(RequestKind kind, RequestHandler handler, int flags);
extern const Handler *request_handler(int kind);

extern void advance_command_counter(CommandId command);

/* The epoch at which this transaction first used a zone or table, or zero. */
extern int64 pinned_epoch;

#endif
