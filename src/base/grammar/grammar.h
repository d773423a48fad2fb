/*
 * grammar.h
 *	  PostgreSQL's grammar, extended with zones and colocation clauses.
 */
#ifndef COLOCATE_GRAMMAR_H
#define COLOCATE_GRAMMAR_H

#include "nodes/pg_list.h"

extern void grammar_init(void);

/*
 * Returns RawStmts of PostgreSQL's own kinds, whose locations point into the
 * text.  Works whether or not pg_parse_query() has been redirected.
 */
extern List *grammar_parse(const char *text);

#endif
