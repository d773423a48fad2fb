/*
 * channels.h
 *	  Follows which channels this session listens to, as PostgreSQL tells no other process.
 */
#ifndef COLOCATE_CHANNELS_H
#define COLOCATE_CHANNELS_H

#include "nodes/pg_list.h"

/* After a LISTEN or an UNLISTEN.  The channel of UNLISTEN * is NULL. */
extern void channels_note(bool listens, const char *channel);

/* The names, as of the last commit. */
extern List *channels_list(void);

extern void channels_abort_subtransaction(SubTransactionId id);

/* Before the commit, makes the session known as a listener to the new ones too. */
extern void channels_pre_commit(void);

/* Raises no error. */
extern void channels_end_transaction(bool committed);

#endif
