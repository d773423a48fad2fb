/*
 * report.c
 *	  Keeps a job's items until they are sent, and drops those that are rolled back.
 *
 * The session's backend need not hear of a subtransaction that ends before any of its items is
 * sent: on a rollback they are simply dropped.  One that is still open when items are taken is
 * *announced*, by an ITEM_BEGIN before its first item, and from then on its end is reported too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "base/util/compat.h"
#include "cluster/compute/internal.h"

#define FULL_BYTES (256 * 1024)

typedef struct Report
{
	MemoryContext context;
	ResourceOwner owner;
	int nest_level;
	bool spills;

	/* Positions count through the file and then the tail. */
	BufFile *file;
	int64 file_length;
	int64 file_read;
	StringInfoData tail;

	/* The job's open subtransactions, of which the outer ones have been announced. */
	int depth;
	int announced;
	int known_open; /* how many were open when items were last taken */
	int64 *starts;	/* the position at which each began */
} Report;

static Report *report;

void
report_open(bool spills)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "colocate report", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Report *new = palloc0(sizeof(Report));

	Assert(report == NULL);
	new->context = context;
	new->owner = CurTransactionResourceOwner;
	new->nest_level = GetCurrentTransactionNestLevel();
	new->spills = spills;
	new->starts = palloc(sizeof(int64));
	initStringInfo(&new->tail);
	MemoryContextSwitchTo(caller);
	report = new;
}

void
report_reset(void)
{
	if (report != NULL)
		MemoryContextDelete(report->context);
	report = NULL;
}

static void
item_write(StringInfo out, ItemKind kind, StringInfo body)
{
	ItemHeader header = {kind, body != NULL ? body->len : 0};

	appendBinaryStringInfo(out, (char *) &header, sizeof(header));
	if (body != NULL)
		appendBinaryStringInfo(out, body->data, body->len);
}

static void
file_seek(int64 position)
{
	if (BufFileSeek(report->file, 0, position, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in a temporary file"));
}

static void
spill(void)
{
	if (report->file == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(report->context);
		ResourceOwner owner = CurrentResourceOwner;

		CurrentResourceOwner = report->owner;
		report->file = BufFileCreateTemp(false);
		CurrentResourceOwner = owner;
		MemoryContextSwitchTo(caller);
	}
	file_seek(report->file_length);
	BufFileWrite(report->file, report->tail.data, report->tail.len);
	report->file_length += report->tail.len;
	resetStringInfo(&report->tail);
}

bool
report_is_full(void)
{
	return report->tail.len >= FULL_BYTES;
}

void
report_add(ItemKind kind, StringInfo body)
{
	item_write(&report->tail, kind, body);
	if (report->spills && report_is_full())
		spill();
}

void
report_take(StringInfo out, ItemKind last, StringInfo body)
{
	int taken = 0;

	/* Items in the file come before those in the tail. */
	Assert(report->file_read >= report->file_length);

	for (; report->announced < report->depth; report->announced++)
	{
		int start = report->starts[report->announced];

		appendBinaryStringInfo(out, report->tail.data + taken, start - taken);
		item_write(out, ITEM_BEGIN, NULL);
		taken = start;
	}
	appendBinaryStringInfo(out, report->tail.data + taken, report->tail.len - taken);
	resetStringInfo(&report->tail);
	report->known_open = report->depth;
	item_write(out, last, body);
}

void
report_take_rest(StringInfo out)
{
	if (report->file_read < report->file_length)
	{
		file_seek(report->file_read);
		while (report->file_read < report->file_length && out->len < FULL_BYTES)
		{
			ItemHeader header;

			buffile_read_exactly(report->file, &header, sizeof(header));
			appendBinaryStringInfo(out, (char *) &header, sizeof(header));
			enlargeStringInfo(out, header.length);
			buffile_read_exactly(report->file, out->data + out->len, (size_t) header.length);
			out->len += header.length;
			report->file_read += sizeof(header) + header.length;
		}
		item_write(out, ITEM_MORE, NULL);
		return;
	}
	report_take(out, ITEM_DONE, NULL);
	if (report->file != NULL)
		BufFileClose(report->file);
	report_reset();
}

static void
truncate_to(int64 position)
{
	report->file_length = Min(report->file_length, position);
	report->tail.len = position - report->file_length;
}

static void
end_subtransaction(bool commit)
{
	Assert(report->depth > 0 && report->announced <= report->depth);
	if (--report->depth >= report->announced)
	{
		if (!commit)
			truncate_to(report->starts[report->depth]);
		return;
	}

	/*
	 * It was announced, so every waiting item belongs to it.  A rollback drops the ends of inner
	 * subtransactions with the rest, and the session's backend still has those open, so it is told
	 * to roll them back too.
	 */
	if (!commit)
	{
		truncate_to(0);
		for (int i = report->announced; i < report->known_open; i++)
			item_write(&report->tail, ITEM_ROLLBACK, NULL);
	}
	report->announced--;
	item_write(&report->tail, commit ? ITEM_RELEASE : ITEM_ROLLBACK, NULL);
}

void
report_begin_level(void)
{
	if (report == NULL)
		return;
	report->starts = repalloc(report->starts, ++report->depth * sizeof(int64));
	report->starts[report->depth - 1] = report->file_length + report->tail.len;
}

void
report_end_level(int nest_level, bool commit)
{
	if (report == NULL)
		return;
	if (nest_level > report->nest_level)
		end_subtransaction(commit);
	else
		report_reset();
}

void
report_check_fetched(void)
{
	if (report != NULL)
		elog(ERROR, "the report of a job has not been fetched");
}
