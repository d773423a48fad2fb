/*
 * progress.h
 *	  How far each node had got, by which one that has gone back is found out.
 */
#ifndef COLOCATE_PROGRESS_H
#define COLOCATE_PROGRESS_H

#include "lib/stringinfo.h"

#include "network/link/incarnation.h"

/* This node's own.  "end" is that of a record in the WAL.  These two raise no error. */
extern void progress_advance(XLogRecPtr end);
extern XLogRecPtr progress_position(void);

/* Sends it with that position, which counts only if this node has one to tell. */
extern void progress_write(StringInfo out, XLogRecPtr position);
extern Progress progress_read(StringInfo in);

/* A peer's, in memory.  The first raises no error. */
extern void progress_note(int node, Progress progress);
extern Progress progress_heard(int node);

/* Stores it with the current transaction. */
extern void progress_store(int node, Progress progress);

/* When a link opens, each end shows the other what it remembers, and that checks itself. */
extern void progress_show(StringInfo out, int node);
extern void progress_check(StringInfo in);

/* Whether this node has lost commits of its present term, and the last term of which it has. */
extern bool has_gone_back(void);
extern int64 gone_back_term(void);

/* The worker's tasks.  The first returns whether it must be called again at once. */
extern bool progress_enroll(void);
extern void progress_save(void);

#endif
