/*
 * redirect.h
 *	  Puts another function in the place of pg_parse_query().
 */
#ifndef COLOCATE_REDIRECT_H
#define COLOCATE_REDIRECT_H

#include "nodes/pg_list.h"

typedef List *(*ParseFunction)(const char *text);

/* Call once, at load time.  Returns NULL, or why the server has been left as it was. */
extern const char *redirect_parser(ParseFunction parse);

#endif
