/*
 * copy_line.h
 *	  The line of COPY's input that a row came from, which goes wherever the row goes.
 */
#ifndef COLOCATE_COPY_LINE_H
#define COLOCATE_COPY_LINE_H

#include "access/tableam.h"
#include "lib/stringinfo.h"

typedef struct CopyLine
{
	uint64 number;	  /* 0 for a row from anywhere else */
	const char *text; /* its beginning, if PostgreSQL would quote it in an error */
	int length;
} CopyLine;

/* Errors between copy_line_enter() and copy_line_leave() are those of one line. */
typedef struct CopyLineScope
{
	ErrorContextCallback callback;
	ErrorContextCallback *replaced;
	const CopyLine *line;
	const char *table;
} CopyLineScope;

/* A COPY FROM that this backend runs. */
typedef struct RunningCopy
{
	ErrorContextCallback *callers_context;
	bool has_rows; /* some that it has given to a distributed table may be unchecked */
} RunningCopy;

extern RunningCopy *running_copy;

/*
 * For the access method's arguments: the lines of a batch or of a single row,
 * in new memory, or NULL if its caller is not COPY.
 */
extern CopyLine *copy_lines_of_batch(Relation shell, TupleTableSlot **rows, int count,
									 struct BulkInsertStateData *state);
extern CopyLine *copy_line_of_row(Relation shell);

/* A line is the last thing in a record, and is read from the record's end. */
extern void copy_line_write(StringInfo out, const CopyLine *line);
extern CopyLine copy_line_read(StringInfo in, int end);
#define copy_line_size(line) ((line)->length + (int) sizeof(uint64) + 1)

extern void copy_line_enter(CopyLineScope *scope, const CopyLine *line, const char *table);
extern void copy_line_leave(CopyLineScope *scope);

#endif
