/*
 * standing.h
 *	  Whether this node may serve, and which nodes it takes to be fenced.
 *
 * Shared memory learns that a term has ended before the catalog does, so what is
 * said here holds for every backend at once.
 */
#ifndef COLOCATE_STANDING_H
#define COLOCATE_STANDING_H

#include "transaction/shared.h"

typedef enum Verdict
{
	VERDICT_GOOD,
	VERDICT_FENCED,
	VERDICT_UNCONFIRMED,
	VERDICT_NO_LEASE
} Verdict;

/* Whether nodes need a lease to serve. */
extern bool (*lease_required_hook)(void);

extern void standing_init(void);

extern Standing standing_get(void);

extern Verdict standing_verdict(void);
extern bool standing_is_good(void);

/* Raises an error unless it is, or soon becomes so.  Cheap if it is. */
extern void standing_check(void);

/* Whether a node's present term has ended, as far as this node knows. */
extern bool node_is_condemned(int node);
extern void report_fenced(int node);

/* From now on, refuses the node's requests and makes it no promise. */
extern void standing_end_term(int node, int64 term);

/* Ends this server's backends that work for sessions of that node. */
extern void standing_evict_sessions(int node);

/* Promises not to record a fence of the node for that long, unless its term has ended. */
extern bool standing_promise(int node, int64 term, int milliseconds);

extern void standing_set_lease_end(int64 end);

/*
 * Until another node has committed this one's change of placement, a fence of this
 * node would undo it, and with it any write that relied on it and needed no peer.
 */
extern void standing_set_lone_epoch(int64 epoch);
extern void standing_clear_lone_epoch(int64 up_to);
extern void standing_await_company(void);

/* After each round of asking the peers whether this node has been fenced. */
extern void standing_note_round(NodeSet heard, bool confirmed);

#endif
