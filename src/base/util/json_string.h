/*
 * json_string.h
 *	  A C string as a JSON string, in its quotes.
 */
#ifndef COLOCATE_JSON_STRING_H
#define COLOCATE_JSON_STRING_H

#include "utils/json.h"

static inline char *
json_string(const char *text)
{
	StringInfo json = makeStringInfo();

	escape_json(json, text);
	return json->data;
}

#endif
