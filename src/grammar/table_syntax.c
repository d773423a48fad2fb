/*
 * table_syntax.c
 *	  The new clauses of CREATE TABLE, which become options named colocate.*.
 *
 * They may stand anywhere among PostgreSQL's own clauses, which are skipped
 * here unread.  With AS they may also follow the query.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "grammar/syntax.h"

typedef struct Clause
{
	const char *words;

	/* Reads what follows the words, and returns DefElems. */
	List *(*read)(Reader *reader, Translation *translation, int location);

	/* If PostgreSQL has the same words: whether what follows them is ours. */
	bool (*applies)(const Reader *reader);
} Clause;

DefElem *
table_option(const char *name, const char *value, int location)
{
	return makeDefElemExtended("colocate", pstrdup(name), (Node *) makeString(pstrdup(value)),
							   DEFELEM_UNSPEC, location);
}

/* It is given when the table is created, and not whenever the text is parsed. */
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

/* table [(column [, ...])] */
static char *
read_parent(Reader *reader)
{
	char *table = join_names(expect_qualified_name(reader), ".");

	if (!symbol_at(reader, 0, '('))
		return table;
	return psprintf("%s(%s)", table, join_names(expect_name_list(reader), ", "));
}

/* COLOCATE [BY] [HASH] (column [, ...]) [REFERENCES parent] */
static List *
read_colocate(Reader *reader, Translation *translation, int location)
{
	List *options = NIL;

	accept_words(reader, "by");
	if (accept_words(reader, "hash"))
		options = lappend(options, table_option("by_hash", "true", location));

	if (!symbol_at(reader, 0, '('))
		syntax_error(reader, "Write COLOCATE BY (column, ...).");
	options =
		lappend(options, table_option("by", join_names(expect_name_list(reader), ", "), location));

	if (accept_words(reader, "references"))
		options = lappend(options, table_option("parent", read_parent(reader), location));
	return options;
}

static List *
read_zone(Reader *reader, Translation *translation, int location)
{
	if (peek(reader, 0)->kind == TOKEN_STRING)
		syntax_error(reader, "Write the name of the zone without single quotes.");
	return list_make1(table_option("zone", expect_zone_name(reader), location));
}

static List *
read_profile(Reader *reader, Translation *translation, int location)
{
	if (peek(reader, 0)->kind != TOKEN_STRING)
		syntax_error(reader,
					 "Write the profile in single quotes, as in STORAGE PROFILE 'default'.");
	return list_make1(
		table_option("storage_profile", expect_token(reader, TOKEN_STRING)->value, location));
}

static const Clause clauses[] = {
	{"colocate", read_colocate},		{"zone", read_zone},
	{"storage profile", read_profile},	{"with", read_ignite_options, at_ignite_options},
	{"using row", read_snappy_options}, {"using column", read_snappy_options},
	{"options", read_snappy_options},
};

/* "seen" has a bit for each clause that the statement has had. */
static bool
accept_clause(Reader *reader, Translation *translation, uint32 *seen)
{
	int first = reader->position;
	int location = peek(reader, 0)->start;

	/* An earlier error is PostgreSQL's to report. */
	if (!translation->changed && location > translation->rejected_at)
		return false;

	for (int i = 0; i < lengthof(clauses); i++)
	{
		if (!accept_words(reader, clauses[i].words))
			continue;
		if (clauses[i].applies && !clauses[i].applies(reader))
		{
			reader->position = first;
			continue;
		}

		if (*seen & (1 << i))
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("%s is given more than once",
						   asc_toupper(clauses[i].words, strlen(clauses[i].words))),
					offset_errposition(reader->text, location));
		*seen |= 1 << i;

		translation->options =
			list_concat(translation->options, clauses[i].read(reader, translation, location));
		hide_tokens(translation, reader, first);
		return true;
	}
	return false;
}

/* Whether PostgreSQL's grammar wants a name here, which may well be "zone". */
static bool
at_stock_name(const Reader *reader)
{
	return symbol_at(reader, -1, '.') || word_at(reader, -1, "of") ||
		   word_at(reader, -1, "using") || word_at(reader, -1, "tablespace");
}

/*
 * Whether a query ends here and our clauses begin.  Their words are not
 * reserved, so in a query they count only where the rest fits.
 */
static bool
at_end_of_query(const Reader *reader)
{
	int next;

	if (symbol_at(reader, -1, '.') || word_at(reader, -1, "as"))
		return false;

	if (word_at(reader, 0, "colocate"))
	{
		next = 1 + peek(reader, 1)->span;
		if (symbol_at(reader, 1, '('))
			return peek(reader, next)->kind == TOKEN_END || word_at(reader, next, "zone") ||
				   word_at(reader, next, "references") || word_at(reader, next, "with") ||
				   word_at(reader, next, "storage");
		return word_at(reader, 1, "by") ||
			   (word_at(reader, 1, "hash") && symbol_at(reader, 2, '('));
	}

	if (word_at(reader, 0, "zone") && zone_name_at(reader, 1) &&
		!(word_at(reader, -1, "time") && word_at(reader, -2, "at")))
	{
		next = symbol_at(reader, 2, '.') ? 4 : 2;
		return peek(reader, next)->kind == TOKEN_END || word_at(reader, next, "colocate") ||
			   word_at(reader, next, "with") || word_at(reader, next, "storage");
	}
	return word_at(reader, 0, "storage") && word_at(reader, 1, "profile") &&
		   peek(reader, 2)->kind == TOKEN_STRING;
}

static void
read_after_query(Reader *reader, Translation *translation, uint32 *seen)
{
	while (peek(reader, 0)->kind != TOKEN_END && !at_end_of_query(reader))
		skip(reader);

	while (accept_clause(reader, translation, seen) || accept_words(reader, "with data") ||
		   accept_words(reader, "with no data"))
		;
	if (translation->changed)
		expect_end(reader);
}

static void
read_clauses(Reader *reader, Translation *translation)
{
	uint32 seen = 0;
	bool after_clause = false;

	while (peek(reader, 0)->kind != TOKEN_END)
	{
		if (!symbol_at(reader, -1, '.') && accept_words(reader, "as"))
		{
			read_after_query(reader, translation, &seen);
			return;
		}

		after_clause =
			(after_clause || !at_stock_name(reader)) && accept_clause(reader, translation, &seen);
		if (!after_clause)
			skip(reader);
	}
}

static bool
chooses_zone(List *options)
{
	ListCell *cell;

	foreach (cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;

		if (strcmp(name, "zone") == 0 || strcmp(name, "with") == 0 || strcmp(name, "replicas") == 0)
			return true;
	}
	return false;
}

void
translate_create_table(Reader *reader, Translation *translation)
{
	Omissions omissions;

	accept_words(reader, "if not exists");
	do
		skip(reader); /* a part of the name */
	while (accept_symbol(reader, '.'));

	omissions = find_omissions(reader, translation);
	read_clauses(reader, translation);
	apply_omissions(translation, &omissions);

	if (translation->needs_zone && !chooses_zone(translation->options))
		translation->options = lappend(translation->options, table_option("replicas", "1", -1));
}
