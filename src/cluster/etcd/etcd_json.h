/*
 * etcd_json.h
 *	  JSON as etcd's gateway writes it.
 *
 * Bytes are in base64, 64-bit numbers are strings, and a field that is zero, false
 * or empty is left out.  No input raises an error.
 */
#ifndef COLOCATE_ETCD_JSON_H
#define COLOCATE_ETCD_JSON_H

#include "nodes/pg_list.h"

typedef struct EtcdJson
{
	char *name;		/* if it is a field of an object */
	char *text;		/* of a scalar, without quotes but with its escapes; otherwise NULL */
	List *children; /* of an object or array */
} EtcdJson;

/* NULL if the text is malformed. */
extern EtcdJson *etcd_json_parse(char *text);

/* These take a NULL object for an empty one, and return NULL for an absent field. */
extern EtcdJson *etcd_json_field(const EtcdJson *object, const char *name);
extern char *etcd_json_text(const EtcdJson *object, const char *name);

/* These return false if the field holds something else. */
extern bool etcd_json_int64(const EtcdJson *object, const char *name, int64 *value);
extern bool etcd_json_bytes(const EtcdJson *object, const char *name, char **value);

extern char *etcd_base64(const char *text);

#endif
