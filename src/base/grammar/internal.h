/*
 * internal.h
 *	  The new syntax, turned into stock statements.  Only the files directly in src/ call it.
 *
 * redirect.c has PostgreSQL call grammar.c for every query string.  A statement that PostgreSQL's
 * grammar rejects is split up by tokens.c, and translated by zone_syntax.c or table_syntax.c.  So
 * the rest of the extension sees only parse trees of PostgreSQL's own kinds.
 */
#ifndef COLOCATE_GRAMMAR_INTERNAL_H
#define COLOCATE_GRAMMAR_INTERNAL_H

#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"

#include "base/util/utility_call.h"

/* --- command_tag.c
 * Tells the client CREATE ZONE, and not CALL, when such a statement completes.
 */

/* For hooks.c. */
extern void command_tag_utility(UtilityCall *call);

/* --- grammar.c: PostgreSQL's grammar, extended with zones and colocation clauses. */

extern void grammar_init(void);

/*
 * Returns RawStmts of PostgreSQL's own kinds, whose locations point into the
 * text.  Works whether or not pg_parse_query() has been redirected.
 */
extern List *grammar_parse(const char *text);

/* --- redirect.c: Puts another function in the place of pg_parse_query(). */

typedef List *(*ParseFunction)(const char *text);

/* Call once, at load time.  Returns NULL, or why the server has been left as it was. */
extern const char *redirect_parser(ParseFunction parse);

/* --- tokens.c: A string's statements as tokens of PostgreSQL's scanner, and ways to read them. */

typedef enum TokenKind
{
	TOKEN_END,	  /* of the statement */
	TOKEN_WORD,	  /* a keyword or an unquoted name */
	TOKEN_QUOTED, /* a name in double quotes */
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_OTHER
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	int start; /* byte offsets in the whole string */
	int end;
	int span;		   /* 1, or for "(" the number of tokens up to and including its ")" */
	const char *value; /* folded or unquoted; NULL for TOKEN_END and TOKEN_OTHER */
} Token;

/* Stands at one token of one statement. */
typedef struct Reader
{
	const char *text;
	Token *tokens;
	int count; /* the last is TOKEN_END */
	int position;
	ErrorData *lexical_error; /* if that is what ended the statement */
	struct Scanner *scanner;
} Reader;

extern Reader *reader_create(const char *text);

/* Moves to the first token of the next statement, if there is one. */
extern bool reader_next_statement(Reader *reader);

/* Repeats the scanner's notices about the tokens that start after an offset. */
extern void report_scanner_notices(const char *text, int after);

/* Whether the error being handled is the fault of the text. */
extern bool error_is_about_text(void);

/* Looks ahead or, with a negative distance, back.  Beyond the statement is TOKEN_END. */
extern const Token *peek(const Reader *reader, int distance);
extern bool word_at(const Reader *reader, int distance, const char *word);
extern bool symbol_at(const Reader *reader, int distance, char symbol);
extern bool name_at(const Reader *reader, int distance);

/* Passes one token, or a whole parenthesis. */
extern void skip(Reader *reader);

/* These pass all that they are given, or nothing.  Words are in lower case, one space apart. */
extern bool accept_words(Reader *reader, const char *words);
extern bool accept_symbol(Reader *reader, char symbol);

/* These raise a syntax error if they find anything else. */
extern void expect_words(Reader *reader, const char *words);
extern void expect_symbol(Reader *reader, char symbol);
extern void expect_end(Reader *reader);
extern const Token *expect_token(Reader *reader, TokenKind kind);
extern const char *expect_name(Reader *reader);
extern const char *expect_value(Reader *reader); /* a literal, or a word such as ALL */

/* "a.b.c" and "(a, b, c)", as lists of C strings. */
extern List *expect_qualified_name(Reader *reader);
extern List *expect_name_list(Reader *reader);

/* Reports the current token in PostgreSQL's words.  The hint may be NULL. */
extern void syntax_error(const Reader *reader, const char *hint);

/* For use in ereport(). */
extern int offset_errposition(const char *text, int offset);

/* --- translation.c, and the files that translate each kind of statement with it. */

/*
 * PostgreSQL parses a copy of the string in which new syntax is overwritten
 * with spaces, so every location stays true.  What was overwritten is then
 * added to the parse tree.
 */
typedef struct Translation
{
	char *stock_text; /* the copy, shared by all statements of the string */
	int start;		  /* of the statement */
	int rejected_at;  /* where PostgreSQL gave up on it */
	bool changed;

	Node *replacement; /* a statement that takes the place of this one */
	List *options;	   /* DefElems for EXPLAIN, or for the WITH clause of a table */
	bool needs_zone;   /* the table is in a dialect that has no default zone */
} Translation;

/* Hides the bytes from one offset up to another. */
extern void hide_text(Translation *translation, int start, int end);

/* Hides the tokens from the one at position "first" to the last that was read. */
extern void hide_tokens(Translation *translation, const Reader *reader, int first);

/* Hides all tokens, which must have been read. */
extern void replace_statement(Translation *translation, const Reader *reader, Node *replacement);

extern DefElem *table_option(const char *name, const char *value, int location);
extern DefElem *table_notice(const char *message);
extern char *join_names(List *names, const char *separator);

/*
 * Each of these starts after the words that grammar.c knows the statement by,
 * and is called only if PostgreSQL has rejected the statement.
 */
extern void translate_create_zone(Reader *reader, Translation *translation);
extern void translate_alter_zone(Reader *reader, Translation *translation);
extern void translate_drop_zone(Reader *reader, Translation *translation);
extern void translate_create_table(Reader *reader, Translation *translation);

/* zone_syntax.c */
extern bool zone_name_at(const Reader *reader, int distance);
extern const char *expect_zone_name(Reader *reader);

/* "CREATE ZONE" and so on for a statement that was written so, and otherwise NULL. */
extern const char *zone_statement_tag(const Node *statement);

/* dialect_options.c: the first two start after WITH. */
extern bool at_ignite_options(const Reader *reader);
extern List *read_ignite_options(Reader *reader, Translation *translation, int location);
extern List *read_snappy_options(Reader *reader, Translation *translation, int location);

/* A quick guess at whether the scanner would take WITH "..." for a name, and cut it short. */
extern bool has_long_cache_options(const char *text);

#endif
