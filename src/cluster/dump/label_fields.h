/*
 * label_fields.h
 *	  Reads the members of a label, and refuses those of the wrong shape.
 */
#ifndef COLOCATE_LABEL_FIELDS_H
#define COLOCATE_LABEL_FIELDS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

extern JsonbContainer *label_parse(const char *text);

/* A string or a number, as text.  NULL if it is missing and not required. */
extern char *field_text(JsonbContainer *object, const char *name, bool required);

/* An array of one or more strings, as C strings. */
extern List *field_texts(JsonbContainer *object, const char *name);

/* An array of objects, as JsonbContainers.  NIL if it is missing. */
extern List *field_objects(JsonbContainer *object, const char *name);

#endif
