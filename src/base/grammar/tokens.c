/*
 * tokens.c
 *	  A string's statements as tokens of PostgreSQL's scanner, and ways to read them.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/guc.h"

#include "base/grammar/internal.h"

/* The codes that parser/scanner.h promises.  Keywords follow them. */
enum
{
	CODE_IDENT = 258,
	CODE_UIDENT,
	CODE_FCONST,
	CODE_SCONST,
	CODE_USCONST,
	CODE_ICONST = 266,
	CODE_LAST_OPERATOR = 274
};

/* The span of a "(" that has no ")": beyond the end of any statement. */
#define UNCLOSED (PG_INT32_MAX / 2 - 1)

typedef struct Scanner
{
	core_yyscan_t state;
	core_yy_extra_type extra;
	int location; /* the scanner keeps a pointer to this */
	int capacity; /* of the reader's tokens */
	bool finished;
} Scanner;

/* Where an error raised while decoding a token points. */
typedef struct ErrorPosition
{
	const char *text;
	int offset;
} ErrorPosition;

Reader *
reader_create(const char *text)
{
	Reader *reader = palloc0(sizeof(Reader));
	Scanner *scanner = palloc0(sizeof(Scanner));

	scanner->state = scanner_init(text, &scanner->extra, &ScanKeywords, ScanKeywordTokens);
	scanner->capacity = 64;

	reader->text = text;
	reader->tokens = palloc(scanner->capacity * sizeof(Token));
	reader->scanner = scanner;
	return reader;
}

static Token *
add_token(Reader *reader, TokenKind kind, int start, int end)
{
	Scanner *scanner = reader->scanner;

	if (reader->count == scanner->capacity)
	{
		scanner->capacity *= 2;
		reader->tokens = repalloc_huge(reader->tokens, scanner->capacity * sizeof(Token));
	}
	reader->tokens[reader->count] = (Token){.kind = kind, .start = start, .end = end, .span = 1};
	return &reader->tokens[reader->count++];
}

/* Adds the next token to the statement, and returns the scanner's code for it. */
static int
scan_token(Reader *reader)
{
	Scanner *scanner = reader->scanner;
	core_YYSTYPE value;
	int code = core_yylex(&value, &scanner->location, scanner->state);
	int start = scanner->location;

	/* The scanner puts a zero byte after the token that it has just returned. */
	int end = start + strlen(scanner->extra.scanbuf + start);
	Token *token = add_token(reader, TOKEN_OTHER, start, end);

	switch (code)
	{
		case CODE_IDENT:
			token->kind = reader->text[start] == '"' ? TOKEN_QUOTED : TOKEN_WORD;
			token->value = value.str;
			break;
		case CODE_SCONST:
			token->kind = TOKEN_STRING;
			token->value = value.str;
			break;
		case CODE_FCONST:
			token->kind = TOKEN_NUMBER;
			token->value = value.str;
			break;
		case CODE_ICONST:
			token->kind = TOKEN_NUMBER;
			token->value = psprintf("%d", value.ival);
			break;

		/* These two get their value from decode_unicode(), if they are ever read. */
		case CODE_UIDENT:
			token->kind = TOKEN_QUOTED;
			break;
		case CODE_USCONST:
			token->kind = TOKEN_STRING;
			break;

		default:
			if (code > CODE_LAST_OPERATOR)
			{
				token->kind = TOKEN_WORD;
				token->value = value.keyword;
			}
			break;
	}
	return code;
}

/* Makes one token of U&"..." UESCAPE '!', when its last part has just been added. */
static void
join_uescape(Reader *reader)
{
	Token *last = &reader->tokens[reader->count - 1];

	if (reader->count >= 3 && last->kind == TOKEN_STRING && last[-1].kind == TOKEN_WORD &&
		strcmp(last[-1].value, "uescape") == 0 && last[-2].kind != TOKEN_OTHER &&
		last[-2].value == NULL)
	{
		last[-2].end = last->end;
		reader->count -= 2;
	}
}

static void
scan_statement(Reader *reader)
{
	List *open = NIL; /* the parentheses that are not closed yet */

	for (;;)
	{
		int code = scan_token(reader);

		CHECK_FOR_INTERRUPTS();
		if (code == '(')
		{
			reader->tokens[reader->count - 1].span = UNCLOSED;
			open = lappend_int(open, reader->count - 1);
		}
		else if (code == ')' && open != NIL)
		{
			reader->tokens[llast_int(open)].span = reader->count - llast_int(open);
			open = list_delete_last(open);
		}
		else if (code == 0 || (code == ';' && open == NIL))
		{
			reader->tokens[reader->count - 1].kind = TOKEN_END;
			reader->scanner->finished = code == 0;
			return;
		}
		else
			join_uescape(reader);
	}
}

bool
error_is_about_text(void)
{
	int category = ERRCODE_TO_CATEGORY(geterrcode());

	return category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
		   category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_FEATURE_NOT_SUPPORTED;
}

bool
reader_next_statement(Reader *reader)
{
	MemoryContext context = CurrentMemoryContext;

	if (reader->scanner->finished)
		return false;

	reader->count = 0;
	reader->position = 0;

	/* A lexical error is not raised yet, since there may be another error before it. */
	PG_TRY();
	{
		scan_statement(reader);
	}
	PG_CATCH();
	{
		int end = strlen(reader->text);

		if (!error_is_about_text())
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		reader->lexical_error = CopyErrorData();
		FlushErrorState();

		add_token(reader, TOKEN_END, end, end);
		reader->scanner->finished = true;
	}
	PG_END_TRY();
	return true;
}

void
report_scanner_notices(const char *text, int after)
{
	Reader *reader = reader_create(text);
	int level = client_min_messages;

	PG_TRY();
	{
		client_min_messages = ERROR;
		while (scan_token(reader) != 0)
		{
			/* What follows WITH in quotes is a list of options, which is read whole. */
			bool muted = reader->scanner->location < after || word_at(reader, 0, "with");

			CHECK_FOR_INTERRUPTS();
			client_min_messages = muted ? ERROR : level;
			reader->count = 0;
		}
	}
	PG_FINALLY();
	{
		client_min_messages = level;
	}
	PG_END_TRY();
}

const Token *
peek(const Reader *reader, int distance)
{
	int position = reader->position + distance;

	if (position < 0 || position >= reader->count)
		position = reader->count - 1;
	return &reader->tokens[position];
}

static bool
token_is_word(const Token *token, const char *word, size_t length)
{
	return token->kind == TOKEN_WORD && strncmp(token->value, word, length) == 0 &&
		   token->value[length] == '\0';
}

bool
word_at(const Reader *reader, int distance, const char *word)
{
	return token_is_word(peek(reader, distance), word, strlen(word));
}

bool
symbol_at(const Reader *reader, int distance, char symbol)
{
	const Token *token = peek(reader, distance);

	return token->kind == TOKEN_OTHER && token->end - token->start == 1 &&
		   reader->text[token->start] == symbol;
}

/* Accepts what PostgreSQL accepts as the name of a table or column. */
bool
name_at(const Reader *reader, int distance)
{
	const Token *token = peek(reader, distance);
	int keyword;

	if (token->kind != TOKEN_WORD)
		return token->kind == TOKEN_QUOTED;

	keyword = ScanKeywordLookup(token->value, &ScanKeywords);
	return keyword < 0 || ScanKeywordCategories[keyword] == UNRESERVED_KEYWORD ||
		   ScanKeywordCategories[keyword] == COL_NAME_KEYWORD;
}

void
skip(Reader *reader)
{
	reader->position = Min(reader->position + peek(reader, 0)->span, reader->count - 1);
}

/* Passes as many of the words as match, and returns whether all did. */
static bool
pass_words(Reader *reader, const char *words)
{
	while (*words != '\0')
	{
		size_t length = strcspn(words, " ");

		if (!token_is_word(peek(reader, 0), words, length))
			return false;
		reader->position++;
		words += length + strspn(words + length, " ");
	}
	return true;
}

bool
accept_words(Reader *reader, const char *words)
{
	int position = reader->position;

	if (pass_words(reader, words))
		return true;
	reader->position = position;
	return false;
}

bool
accept_symbol(Reader *reader, char symbol)
{
	if (!symbol_at(reader, 0, symbol))
		return false;
	reader->position++;
	return true;
}

void
expect_words(Reader *reader, const char *words)
{
	if (!pass_words(reader, words))
		syntax_error(reader, NULL);
}

void
expect_symbol(Reader *reader, char symbol)
{
	if (!accept_symbol(reader, symbol))
		syntax_error(reader, NULL);
}

void
expect_end(Reader *reader)
{
	if (peek(reader, 0)->kind != TOKEN_END)
		syntax_error(reader, NULL);
}

static void
point_at_token(void *arg)
{
	ErrorPosition *position = arg;

	offset_errposition(position->text, position->offset);
}

/* Only PostgreSQL's parser decodes U&"..." and U&'...', so it is given the token to select. */
static const char *
decode_unicode(const Reader *reader, const Token *token)
{
	ErrorPosition position = {reader->text, token->start};
	ErrorContextCallback callback = {error_context_stack, point_at_token, &position};
	char *query = psprintf("SELECT %.*s", token->end - token->start, reader->text + token->start);
	SelectStmt *select;
	Node *value;

	error_context_stack = &callback;
	select =
		castNode(SelectStmt, linitial_node(RawStmt, raw_parser(query, RAW_PARSE_DEFAULT))->stmt);
	error_context_stack = callback.previous;

	value = linitial_node(ResTarget, select->targetList)->val;
	if (IsA(value, ColumnRef))
		return strVal(linitial(((ColumnRef *) value)->fields));
	return castNode(A_Const, value)->val.sval.sval;
}

const Token *
expect_token(Reader *reader, TokenKind kind)
{
	Token *token = &reader->tokens[reader->position];

	Assert(kind != TOKEN_END && kind != TOKEN_OTHER);
	if (token->kind != kind)
		syntax_error(reader, NULL);
	if (token->value == NULL)
		token->value = decode_unicode(reader, token);
	reader->position++;
	return token;
}

/* After a dot, even a reserved word is a name. */
static const char *
expect_label(Reader *reader)
{
	bool quoted = peek(reader, 0)->kind == TOKEN_QUOTED;

	return expect_token(reader, quoted ? TOKEN_QUOTED : TOKEN_WORD)->value;
}

const char *
expect_name(Reader *reader)
{
	if (!name_at(reader, 0))
		syntax_error(reader, NULL);
	return expect_label(reader);
}

const char *
expect_value(Reader *reader)
{
	TokenKind kind = peek(reader, 0)->kind;

	if (accept_symbol(reader, '-'))
		return psprintf("-%s", expect_token(reader, TOKEN_NUMBER)->value);
	if (accept_symbol(reader, '+'))
		return expect_token(reader, TOKEN_NUMBER)->value;
	if (kind == TOKEN_END || kind == TOKEN_OTHER)
		syntax_error(reader, NULL);
	return expect_token(reader, kind)->value;
}

List *
expect_qualified_name(Reader *reader)
{
	List *names = list_make1(pstrdup(expect_name(reader)));

	while (accept_symbol(reader, '.'))
		names = lappend(names, pstrdup(expect_label(reader)));
	return names;
}

List *
expect_name_list(Reader *reader)
{
	List *names = NIL;

	expect_symbol(reader, '(');
	do
		names = lappend(names, pstrdup(expect_name(reader)));
	while (accept_symbol(reader, ','));
	expect_symbol(reader, ')');
	return names;
}

void
syntax_error(const Reader *reader, const char *hint)
{
	const Token *token = peek(reader, 0);
	int length = token->end - token->start;

	if (token->kind == TOKEN_END && reader->lexical_error != NULL)
		ReThrowError(reader->lexical_error);

	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			length == 0
				? errmsg("syntax error at end of input")
				: errmsg("syntax error at or near \"%.*s\"", length, reader->text + token->start),
			hint != NULL ? errhint("%s", hint) : 0, offset_errposition(reader->text, token->start));
}

int
offset_errposition(const char *text, int offset)
{
	return errposition(pg_mbstrlen_with_len(text, offset) + 1);
}
