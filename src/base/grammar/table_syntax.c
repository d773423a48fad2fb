/*
 * table_syntax.c
 *	  The new clauses of CREATE TABLE, which become options named colocate.*.
 *
 * They may stand anywhere among PostgreSQL's own clauses, which are skipped
 * here unread.  With AS they may also follow the query.
 */
#include "postgres.h"

#include "utils/formatting.h"
#include "utils/guc.h"

#include "base/grammar/internal.h"

/* For rejected_at, once PostgreSQL's error has turned out to be at words that we omit. */
#define REJECTION_EXPLAINED PG_INT32_MAX

typedef struct Clause
{
	const char *words;

	/* Reads what follows the words, and returns DefElems. */
	List *(*read)(Reader *reader, Translation *translation, int location);

	/* If PostgreSQL has the same words: whether what follows them is ours. */
	bool (*applies)(const Reader *reader);
} Clause;

/*
 * Words among a new table's columns that PostgreSQL's grammar does not have.
 * Each can be left out, and what remains is stock syntax.  Type names such as
 * DOUBLE do parse, and are for statement/dialect.c.
 */
typedef struct Omissions
{
	List *ranges;	   /* offsets, alternating between start and end */
	bool unmistakable; /* one is new syntax even in a table that has none of our clauses */
} Omissions;

/* Notes the next few tokens, and passes them. */
static void
omit(Reader *reader, Translation *translation, Omissions *omissions, int count)
{
	int end = peek(reader, count - 1)->end;

	/* PostgreSQL may stop a token early, as at WITH before LOCAL.  An earlier error is its own. */
	if (translation->rejected_at >= peek(reader, -1)->start && translation->rejected_at < end)
		translation->rejected_at = REJECTION_EXPLAINED;
	omissions->ranges = lappend_int(lappend_int(omissions->ranges, peek(reader, 0)->start), end);
	reader->position += count;
}

/* Starts at a column's type. */
static void
read_type(Reader *reader, Translation *translation, Omissions *omissions)
{
	if (accept_words(reader, "int") || accept_words(reader, "integer") ||
		accept_words(reader, "smallint") || accept_words(reader, "bigint"))
	{
		/* A display width. */
		if (symbol_at(reader, 0, '(') && peek(reader, 1)->kind == TOKEN_NUMBER &&
			symbol_at(reader, 2, ')'))
			omit(reader, translation, omissions, 3);
	}
	else if (accept_words(reader, "binary"))
	{
		if (word_at(reader, 0, "varying"))
			omit(reader, translation, omissions, 1);
	}
	else if (accept_words(reader, "timestamp"))
	{
		if (symbol_at(reader, 0, '('))
			skip(reader);
		if (accept_words(reader, "with") && word_at(reader, 0, "local"))
			omit(reader, translation, omissions, 1);
	}
}

/* Starts after PRIMARY KEY.  Its index is a B-tree, which serves for both kinds, in any order. */
static void
read_key_index(Reader *reader, Translation *translation, Omissions *omissions)
{
	bool sorted = word_at(reader, 1, "sorted");
	Reader columns;

	if (!word_at(reader, 0, "using") || !(sorted || word_at(reader, 1, "hash")))
		return;
	omit(reader, translation, omissions, 2);
	omissions->unmistakable = true;

	columns = *reader;
	if (!sorted || !accept_symbol(&columns, '('))
		return;
	while (name_at(&columns, 0))
	{
		skip(&columns);
		if (word_at(&columns, 0, "asc") || word_at(&columns, 0, "desc"))
			omit(&columns, translation, omissions, 1);
		if (word_at(&columns, 0, "nulls") &&
			(word_at(&columns, 1, "first") || word_at(&columns, 1, "last")))
			omit(&columns, translation, omissions, 2);
		if (!accept_symbol(&columns, ','))
			break;
	}
}

static void
read_element(Reader *reader, Translation *translation, Omissions *omissions)
{
	if (accept_words(reader, "constraint"))
		skip(reader);

	if (accept_words(reader, "primary key"))
		read_key_index(reader, translation, omissions);
	else if (name_at(reader, 0))
	{
		skip(reader);
		read_type(reader, translation, omissions);
	}

	while (peek(reader, 0)->kind != TOKEN_END && !symbol_at(reader, 0, ',') &&
		   !symbol_at(reader, 0, ')'))
		skip(reader);
}

static Omissions
find_omissions(const Reader *reader, Translation *translation)
{
	Reader elements = *reader;
	Omissions omissions = {0};

	if (accept_symbol(&elements, '('))
		do
			read_element(&elements, translation, &omissions);
		while (accept_symbol(&elements, ','));
	return omissions;
}

static bool
every_table_is_distributed(void)
{
	return GetConfigOption("colocate.default_zone", false, false)[0] != '\0';
}

static void
apply_omissions(Translation *translation, const Omissions *omissions)
{
	/* In an ordinary table, INT(11) stays the error that it is. */
	if (!translation->changed && (translation->rejected_at != REJECTION_EXPLAINED ||
								  !(omissions->unmistakable || every_table_is_distributed())))
		return;

	for (int i = 0; i < list_length(omissions->ranges); i += 2)
		hide_text(translation, list_nth_int(omissions->ranges, i),
				  list_nth_int(omissions->ranges, i + 1));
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
