/*
 * grammar.c
 *	  PostgreSQL's grammar, extended with zones and colocation clauses.
 *
 * PostgreSQL's parser goes first, for the whole string and again for each
 * statement, so nothing that it accepts changes its meaning.  Only what it
 * rejects is translated, as internal.h describes.  Each byte is read a fixed
 * number of times.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/grammar/internal.h"

#define NO_ERROR (-1)

typedef struct Syntax
{
	const char *words;
	void (*translate)(Reader *reader, Translation *translation);
} Syntax;

typedef struct Texts
{
	const char *user;
	const char *stock;
} Texts;

static void
translate_explain(Reader *reader, Translation *translation)
{
	if (word_at(reader, -2, "mapping"))
		translation->options = list_make1(makeDefElem("mapping", NULL, peek(reader, -2)->start));
	hide_tokens(translation, reader, 1);
}

static const Syntax syntaxes[] = {
	{"create zone", translate_create_zone},
	{"alter zone", translate_alter_zone},
	{"drop zone", translate_drop_zone},
	{"create table", translate_create_table},
	{"explain plan for", translate_explain},
	{"explain mapping for", translate_explain},

	/* These cannot be distributed, and deserve to be told so. */
	{"create unlogged table", translate_create_table},
	{"create temp table", translate_create_table},
	{"create temporary table", translate_create_table},
};

static bool grammar_enabled = true;

/* From an error's position, which counts characters from 1, to an offset in bytes. */
static int
position_to_offset(const char *text, int position)
{
	return position > 1 ? pg_mbcharcliplen(text, strlen(text), position - 1) : 0;
}

/* Where PostgreSQL's parser gives up on part of a string, or NO_ERROR. */
static int
stock_error_offset(const char *text, int length)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "trial parse", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	volatile int offset = NO_ERROR;

	PG_TRY();
	{
		/* The caller's callbacks would move the position. */
		error_context_stack = NULL;
		raw_parser(pnstrdup(text, length), RAW_PARSE_DEFAULT);
	}
	PG_CATCH();
	{
		int position = geterrposition();

		if (!error_is_about_text())
			PG_RE_THROW();
		MemoryContextSwitchTo(scratch);
		FlushErrorState();
		offset = position_to_offset(pnstrdup(text, length), position);
	}
	PG_END_TRY();

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return offset;
}

/* Returns NULL if the statement has no new syntax. */
static Translation *
translate_statement(Reader *reader, char *stock_text)
{
	int start = peek(reader, 0)->start;
	int length = reader->tokens[reader->count - 1].start - start;

	for (int i = 0; i < lengthof(syntaxes); i++)
	{
		Translation *translation;
		int error_offset;

		if (!accept_words(reader, syntaxes[i].words))
			continue;
		error_offset = stock_error_offset(reader->text + start, length);
		if (error_offset == NO_ERROR)
			break;

		translation = palloc0(sizeof(Translation));
		translation->stock_text = stock_text;
		translation->start = start;
		translation->rejected_at = start + error_offset;
		syntaxes[i].translate(reader, translation);
		return translation->changed ? translation : NULL;
	}
	return NULL;
}

/* Returns NIL if new syntax is not what PostgreSQL first stumbled over. */
static List *
translate_statements(const char *text, char *stock_text, int error_offset)
{
	Reader *reader = reader_create(text);
	List *translations = NIL;

	while (reader_next_statement(reader))
	{
		Translation *translation = translate_statement(reader, stock_text);

		if (translation != NULL)
			translations = lappend(translations, translation);
		else if (translations == NIL && reader->tokens[reader->count - 1].start >= error_offset)
			break;
	}
	return translations;
}

/* The two texts agree in bytes, but not in characters if a hidden one had several bytes. */
static void
point_into_user_text(void *arg)
{
	Texts *texts = arg;
	int position = geterrposition();

	if (position > 0)
		offset_errposition(texts->user, position_to_offset(texts->stock, position));
}

static List *
parse_stock_text(const char *text, const char *stock_text)
{
	Texts texts = {text, stock_text};
	ErrorContextCallback callback = {error_context_stack, point_into_user_text, &texts};
	List *statements;

	error_context_stack = &callback;
	statements = raw_parser(stock_text, RAW_PARSE_DEFAULT);
	error_context_stack = callback.previous;
	return statements;
}

static void
apply_translation(const char *text, const Translation *translation, RawStmt *raw)
{
	List **options;

	if (IsA(raw->stmt, CallStmt) && translation->replacement != NULL)
	{
		raw->stmt = translation->replacement;
		return;
	}

	if (IsA(raw->stmt, CreateStmt))
		options = &((CreateStmt *) raw->stmt)->options;
	else if (IsA(raw->stmt, CreateTableAsStmt))
		options = &((CreateTableAsStmt *) raw->stmt)->into->options;
	else if (IsA(raw->stmt, ExplainStmt))
		options = &((ExplainStmt *) raw->stmt)->options;
	else
	{
		/* What looked like a statement of its own is in the body of BEGIN ATOMIC. */
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this statement is not supported in an unquoted function body"),
				errhint("Pass it to colocate.ddl() as a string."),
				offset_errposition(text, translation->start));
	}
	*options = list_concat(*options, translation->options);
}

static void
apply_translations(const char *text, List *translations, List *statements)
{
	int index = 0;
	ListCell *cell;

	foreach (cell, translations)
	{
		Translation *translation = lfirst(cell);

		while (index + 1 < list_length(statements) &&
			   list_nth_node(RawStmt, statements, index + 1)->stmt_location <= translation->start)
			index++;
		apply_translation(text, translation, list_nth_node(RawStmt, statements, index));
	}
}

/* Returns NIL if the text has no new syntax.  "tried" says that PostgreSQL's parser has had it. */
static List *
parse_new_syntax(const char *text, bool tried)
{
	int level = client_min_messages;
	List *volatile statements = NIL;
	volatile int error_offset = 0;

	/* The scanner would repeat its notices each time that it reads the text. */
	PG_TRY();
	{
		char *stock_text = pstrdup(text);
		List *translations = NIL;

		client_min_messages = ERROR;
		error_offset = stock_error_offset(text, strlen(text));
		if (error_offset != NO_ERROR)
			translations = translate_statements(text, stock_text, error_offset);
		if (translations != NIL)
		{
			statements = parse_stock_text(text, stock_text);
			apply_translations(text, translations, statements);
		}
	}
	PG_FINALLY();
	{
		client_min_messages = level;
	}
	PG_END_TRY();

	if (statements != NIL)
		report_scanner_notices(text, tried ? error_offset : 0);
	return statements;
}

List *
grammar_parse(const char *text)
{
	MemoryContext context = CurrentMemoryContext;
	List *volatile statements = NIL;
	ErrorData *volatile stock_error = NULL;

	/*
	 * PostgreSQL's scanner takes WITH "..." for a name, and would tell the client
	 * that it has cut a long one short.  We read it whole, so in that case the
	 * path that mutes the scanner goes first.
	 */
	if (has_long_cache_options(text) && (statements = parse_new_syntax(text, false)) != NIL)
		return statements;

	/* The parser holds nothing but memory, so its errors need no subtransaction. */
	PG_TRY();
	{
		statements = raw_parser(text, RAW_PARSE_DEFAULT);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_SYNTAX_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		stock_error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (stock_error != NULL && (statements = parse_new_syntax(text, true)) == NIL)
		ReThrowError(stock_error);
	return statements;
}

/* Does all that pg_parse_query() does, apart from firing its two DTrace probes. */
static List *
parse_query(const char *text)
{
	List *statements;

	if (log_parser_stats)
		ResetUsage();
	statements = grammar_parse(text);
	if (log_parser_stats)
		ShowUsage("PARSER STATISTICS");
	return statements;
}

void
grammar_init(void)
{
	const char *obstacle;

	DefineCustomBoolVariable("colocate.grammar",
							 "Accepts CREATE ZONE, COLOCATE BY and the like from clients.",
							 "This redirects the server's parser, by changing its code in memory.",
							 &grammar_enabled, true, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	if (!grammar_enabled)
		return;

	obstacle = redirect_parser(parse_query);
	if (obstacle != NULL)
		ereport(LOG, errmsg("colocate cannot extend the grammar of this server"),
				errdetail_internal("%s", obstacle),
				errhint("Use colocate.ddl(), or the forms in PostgreSQL's own grammar."));
}
