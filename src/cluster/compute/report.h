/*
 * report.h
 *	  What a node that runs a job has to tell the session's backend, in order.
 *
 * A report is a series of items, each a header and a body.  Items wait on the
 * node until it needs an answer, has many of them, or is done.  Those of a
 * subtransaction that aborts meanwhile are never sent.
 */
#ifndef COLOCATE_REPORT_H
#define COLOCATE_REPORT_H

#include "lib/stringinfo.h"

typedef enum ItemKind
{
	ITEM_ROW,
	ITEM_POST,
	ITEM_MOVED_ROWS,
	ITEM_SETTINGS,

	/* The subtransactions that were open when some item was sent. */
	ITEM_BEGIN,
	ITEM_RELEASE,
	ITEM_ROLLBACK,

	/* One of these ends each message.  The first three are answered with request_resume(). */
	ITEM_REQUEST,
	ITEM_REACHABLE,
	ITEM_PAUSE,
	ITEM_MORE, /* the job is done, and REQUEST_JOB_FETCH brings more items */
	ITEM_DONE
} ItemKind;

typedef struct ItemHeader
{
	int32 kind;
	int32 length;
} ItemHeader;

/* A report that is held goes to a file when it is full, and is taken only after the job. */
extern void report_open(bool held);

/* The body may be NULL. */
extern void report_add(ItemKind kind, StringInfo body);
extern bool report_is_full(void);

/* Moves the waiting items to a message, and ends that with one more. */
extern void report_take(StringInfo out, ItemKind last, StringInfo body);

/* After the job: the same with ITEM_MORE, or with ITEM_DONE, which closes the report. */
extern void report_take_rest(StringInfo out);

/* Follow the job's subtransactions.  The report ends with the level that opened it. */
extern void report_begin_level(void);
extern void report_end_level(int nest_level, bool commit);

extern void report_check_fetched(void);
extern void report_reset(void);

#endif
