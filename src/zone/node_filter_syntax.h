/*
 * node_filter_syntax.h
 *	  Rewrites Ignite's JSONPath filters as PostgreSQL's jsonpath.
 */
#ifndef COLOCATE_NODE_FILTER_SYNTAX_H
#define COLOCATE_NODE_FILTER_SYNTAX_H

/* What does not start like $[?(...)] is taken for jsonpath, and returned as it is. */
extern const char *filter_as_jsonpath(const char *filter);

/* Whether a string is just a sign, if any, and digits. */
extern bool spells_integer(const char *string, int64 *number);

#endif
