/*
 * syntax.h
 *	  The statements that have new syntax, and what each is translated into.
 */
#ifndef COLOCATE_SYNTAX_H
#define COLOCATE_SYNTAX_H

#include "nodes/parsenodes.h"

#include "base/grammar/tokens.h"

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
