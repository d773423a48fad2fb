/*
 * statement_text.c
 *	  A statement's text without its values, by which its runs are counted together.
 *
 * This runs after every statement, so it does not use PostgreSQL's scanner,
 * which would repeat its notices and can raise errors.
 */
#include "postgres.h"

#include "parser/parser.h"
#include "parser/scansup.h"

#include "cluster/monitor/internal.h"

#define MAX_DEPTH 32
#define MORE_VALUES ", ..."

typedef struct Masker
{
	const char *in;
	const char *end;
	StringInfo out;
	int depth;
	int opened[MAX_DEPTH]; /* where the parentheses that are open stand in the output */
} Masker;

static char
peek(const Masker *masker, int ahead)
{
	return (char) (masker->end - masker->in > ahead ? masker->in[ahead] : '\0');
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
starts_word(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || IS_HIGHBIT_SET(c);
}

static bool
output_has(const Masker *masker, int end, const char *text, int length)
{
	return end >= length && memcmp(masker->out->data + end - length, text, length) == 0;
}

static void
cut_output(Masker *masker, int length)
{
	masker->out->len = length;
	masker->out->data[length] = '\0';
}

static int
before_space(const Masker *masker, int end)
{
	return output_has(masker, end, " ", 1) ? end - 1 : end;
}

/* Where the previous item of a list ends, if a comma comes before this place; otherwise 0. */
static int
previous_item_end(const Masker *masker, int place)
{
	place = before_space(masker, place);
	return output_has(masker, place, ",", 1) ? before_space(masker, place - 1) : 0;
}

static void
put_value(Masker *masker)
{
	int previous = previous_item_end(masker, masker->out->len);

	if (output_has(masker, previous, MORE_VALUES, strlen(MORE_VALUES)))
		cut_output(masker, previous);
	else if (output_has(masker, previous, "?", 1))
	{
		cut_output(masker, previous);
		appendStringInfoString(masker->out, MORE_VALUES);
	}
	else
		appendStringInfoChar(masker->out, '?');
}

static void
close_parenthesis(Masker *masker)
{
	int start;
	int previous;

	if (masker->depth == 0 || --masker->depth >= MAX_DEPTH)
		return;
	start = masker->opened[masker->depth];
	previous = previous_item_end(masker, start);
	if (output_has(masker, previous, masker->out->data + start, masker->out->len - start))
		cut_output(masker, previous);
}

static void
skip_block_comment(Masker *masker)
{
	int depth = 0;

	do
	{
		bool opens = peek(masker, 0) == '/' && peek(masker, 1) == '*';
		bool closes = peek(masker, 0) == '*' && peek(masker, 1) == '/';

		depth += (int) opens - (int) closes;
		masker->in += opens || closes ? 2 : 1;
	} while (depth > 0 && masker->in < masker->end);
}

static bool
skip_blanks(Masker *masker)
{
	const char *start = masker->in;

	for (;;)
	{
		if (scanner_isspace(peek(masker, 0)))
			masker->in++;
		else if (peek(masker, 0) == '/' && peek(masker, 1) == '*')
			skip_block_comment(masker);
		else if (peek(masker, 0) == '-' && peek(masker, 1) == '-')
		{
			while (masker->in < masker->end && *masker->in != '\n' && *masker->in != '\r')
				masker->in++;
		}
		else
			return masker->in > start;
	}
}

static void
skip_quoted(Masker *masker, bool backslash_escapes)
{
	char quote = *masker->in++;

	while (masker->in < masker->end && *masker->in != quote)
		masker->in += backslash_escapes && *masker->in == '\\' && peek(masker, 1) ? 2 : 1;
	if (masker->in < masker->end)
		masker->in++;
}

/* A string goes on after a doubled quote, and on the next line. */
static void
skip_string(Masker *masker, bool backslash_escapes)
{
	const char *after;

	do
	{
		skip_quoted(masker, backslash_escapes || !standard_conforming_strings);
		after = masker->in;
		(void) skip_blanks(masker);
	} while (peek(masker, 0) == '\'');
	masker->in = after;
}

static bool
skip_dollar_string(Masker *masker)
{
	const char *tag = masker->in;
	int length = 1;

	while (starts_word(peek(masker, length)) || is_digit(peek(masker, length)))
		length++;
	if (peek(masker, length++) != '$')
		return false;
	masker->in += length;
	while (masker->end - masker->in > length && memcmp(masker->in, tag, length) != 0)
		masker->in++;
	masker->in += Min(length, masker->end - masker->in);
	return true;
}

static bool
at_sign(const Masker *masker)
{
	int previous = before_space(masker, masker->out->len);

	return peek(masker, 0) == '-' && previous > 0 &&
		   strchr("([,=<>", masker->out->data[previous - 1]) != NULL;
}

/* Also a parameter. */
static bool
skip_number(Masker *masker)
{
	char first = peek(masker, 0);

	if (!is_digit(first) &&
		!(is_digit(peek(masker, 1)) && (first == '.' || first == '$' || at_sign(masker))))
		return false;
	for (masker->in++;; masker->in++)
	{
		char c = peek(masker, 0);
		bool after_exponent = masker->in[-1] == 'e' || masker->in[-1] == 'E';

		if (!is_digit(c) && !starts_word(c) && c != '.' &&
			!(after_exponent && (c == '+' || c == '-') && is_digit(peek(masker, 1))))
			return true;
	}
}

static bool
skip_value(Masker *masker)
{
	char first = peek(masker, 0);

	if (first != '\'' && !(peek(masker, 1) == '\'' && strchr("bBeEnNxX", first) != NULL))
		return skip_number(masker) || (first == '$' && skip_dollar_string(masker));
	if (first != '\'')
		masker->in++;
	skip_string(masker, first == 'e' || first == 'E');
	return true;
}

static void
copy_token(Masker *masker)
{
	const char *start = masker->in;

	if (*start == '"')
		skip_quoted(masker, false);
	else
	{
		do
			masker->in++;
		while (starts_word(*start) && (starts_word(peek(masker, 0)) || is_digit(peek(masker, 0)) ||
									   peek(masker, 0) == '$'));
	}

	if (*start == '(' && masker->depth++ < MAX_DEPTH)
		masker->opened[masker->depth - 1] = masker->out->len;
	appendBinaryStringInfo(masker->out, start, (int) (masker->in - start));
	if (*start == ')')
		close_parenthesis(masker);
}

void
statement_text_mask(StringInfo out, const QueryDesc *query)
{
	const PlannedStmt *statement = query->plannedstmt;
	bool located = statement->stmt_location >= 0;
	Masker masker = {.in = query->sourceText + (located ? statement->stmt_location : 0),
					 .out = out};

	masker.end =
		masker.in + (located && statement->stmt_len > 0 ? strnlen(masker.in, statement->stmt_len)
														: strlen(masker.in));
	for (;;)
	{
		bool spaced = skip_blanks(&masker);

		if (masker.in == masker.end)
			break;
		if (spaced && out->len > 0)
			appendStringInfoChar(out, ' ');
		if (skip_value(&masker))
			put_value(&masker);
		else
			copy_token(&masker);
	}
	if (output_has(&masker, out->len, ";", 1))
		cut_output(&masker, before_space(&masker, out->len - 1));

	/* PostgreSQL keeps no text of a function that is written with BEGIN ATOMIC or RETURN. */
	if (out->len == 0)
		appendStringInfoString(out, "<body of an SQL function>");
}
