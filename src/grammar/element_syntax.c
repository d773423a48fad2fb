/*
 * element_syntax.c
 *	  Words among a new table's columns that PostgreSQL's grammar does not have.
 *
 * Each can be left out, and what remains is stock syntax.  Type names such as
 * DOUBLE do parse, and are for ddl/dialect.c.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "grammar/syntax.h"

/* Notes the next few tokens, and passes them. */
static void
omit(Reader *reader, Translation *translation, Omissions *omissions, int count)
{
	int end = peek(reader, count - 1)->end;

	/* PostgreSQL may stop a token early, as at WITH before LOCAL.  An earlier error is its own. */
	if (translation->rejected_at >= peek(reader, -1)->start && translation->rejected_at < end)
		translation->rejected_at = PG_INT32_MAX;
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

Omissions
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

void
apply_omissions(Translation *translation, const Omissions *omissions)
{
	/* In an ordinary table, INT(11) stays the error that it is. */
	if (!translation->changed && (translation->rejected_at != PG_INT32_MAX ||
								  !(omissions->unmistakable || every_table_is_distributed())))
		return;

	for (int i = 0; i < list_length(omissions->ranges); i += 2)
		hide_text(translation, list_nth_int(omissions->ranges, i),
				  list_nth_int(omissions->ranges, i + 1));
}
