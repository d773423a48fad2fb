/*
 * incarnation.h
 *	  Tells a member from a copy of it.
 */
#ifndef COLOCATE_INCARNATION_H
#define COLOCATE_INCARNATION_H

#include "access/xlogdefs.h"
#include "storage/spin.h"

#include "base/util/node_set.h"

/* What this database has found at its own address. */
typedef enum Whereabouts
{
	WHEREABOUTS_UNKNOWN, /* nothing yet */
	WHEREABOUTS_HOME,	 /* itself */
	WHEREABOUTS_COPY	 /* another */
} Whereabouts;

/* How far a node had got.  See progress.c. */
typedef struct Progress
{
	int64 term;
	uint64 incarnation;
	XLogRecPtr position; /* invalid if nothing is known */
} Progress;

/* A database's share of memory, for this file and progress.c. */
typedef struct Identities
{
	slock_t mutex;
	Whereabouts whereabouts;
	uint64 at_address[MAX_NODES]; /* the incarnation last found there */

	bool loaded;		  /* the next two include what is stored */
	int64 gone_back_term; /* the last in which a peer knew of more than this node has */
	Progress heard[MAX_NODES];
	XLogRecPtr position; /* its own; invalid while it has none to tell */
} Identities;

extern void incarnation_init(void);

extern void identities_forget(Identities *identities);

extern uint64 own_incarnation(void);

/* Where the WAL ended when this server started, or was promoted. */
extern XLogRecPtr position_at_start(void);

extern Whereabouts own_whereabouts(void);

/* Connects to this node's own address.  Returns why it has found nobody there, or NULL. */
extern const char *incarnation_find_self(void);

/* Why this database may not act as its node, if it is a standby or a known copy, or else NULL. */
extern const char *impostor_reason(void);

/* Raises an error that says so, and what to do. */
extern void refuse_if_impostor(void);

/* Zero if it is not known. */
extern uint64 incarnation_at_address(int node);
extern void incarnation_note(int node, uint64 incarnation);

/* Ends this link backend unless its caller is what answers at that member's address. */
extern void incarnation_admit(int node, uint64 incarnation);

#endif
