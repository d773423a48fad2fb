/*
 * tokens.h
 *	  A string's statements as tokens of PostgreSQL's scanner, and ways to read them.
 */
#ifndef COLOCATE_TOKENS_H
#define COLOCATE_TOKENS_H

#include "nodes/pg_list.h"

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

#endif
