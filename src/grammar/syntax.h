/*
 * syntax.h
 *	  The statements that have new syntax, and what each is translated into.
 */
#ifndef COLOCATE_SYNTAX_H
#define COLOCATE_SYNTAX_H

#include "nodes/parsenodes.h"

#include "grammar/tokens.h"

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

	Node *replacement;	 /* a statement that takes the place of this one */
	List *table_options; /* DefElems for the WITH clause of its table */
} Translation;

/* Hides the tokens from the one at position "first" to the last that was read. */
extern void hide_tokens(Translation *translation, const Reader *reader, int first);

/* Hides all tokens, which must have been read. */
extern void replace_statement(Translation *translation, const Reader *reader, Node *replacement);

/*
 * Each of these starts after the words that grammar.c knows the statement by,
 * and is called only if PostgreSQL has rejected the statement.
 */
extern void translate_create_zone(Reader *reader, Translation *translation);
extern void translate_drop_zone(Reader *reader, Translation *translation);
extern void translate_create_table(Reader *reader, Translation *translation);

extern bool zone_name_at(const Reader *reader, int distance);
extern const char *expect_zone_name(Reader *reader);

#endif
