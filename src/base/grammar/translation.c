/*
 * translation.c
 *	  What the readers of new syntax use to build a Translation.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "base/grammar/internal.h"

/* Stands in for a statement that is replaced whole.  None of those is shorter. */
#define PLACEHOLDER "CALL p()"

void
hide_text(Translation *translation, int start, int end)
{
	memset(translation->stock_text + start, ' ', end - start);
	translation->changed = true;
}

void
hide_tokens(Translation *translation, const Reader *reader, int first)
{
	hide_text(translation, reader->tokens[first].start, peek(reader, -1)->end);
}

void
replace_statement(Translation *translation, const Reader *reader, Node *replacement)
{
	hide_tokens(translation, reader, 0);
	Assert(peek(reader, -1)->end - translation->start >= strlen(PLACEHOLDER));
	memcpy(translation->stock_text + translation->start, PLACEHOLDER, strlen(PLACEHOLDER));
	translation->replacement = replacement;
}

DefElem *
table_option(const char *name, const char *value, int location)
{
	return makeDefElemExtended("colocate", pstrdup(name), (Node *) makeString(pstrdup(value)),
							   DEFELEM_UNSPEC, location);
}

/* A NOTICE travels as an option, so that it is given when the table is created, not when parsed. */
DefElem *
table_notice(const char *message)
{
	return table_option("notice", message, -1);
}

char *
join_names(List *names, const char *separator)
{
	StringInfoData joined;
	ListCell *cell;

	initStringInfo(&joined);
	foreach (cell, names)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoString(&joined, separator);
		appendStringInfoString(&joined, quote_identifier(lfirst(cell)));
	}
	return joined.data;
}
