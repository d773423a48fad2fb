/*
 * internal.h
 *	  What the files of etcd/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_ETCD_INTERNAL_H
#define COLOCATE_ETCD_INTERNAL_H

#include "nodes/pg_list.h"

#include "cluster/etcd/etcd.h"

/* --- etcd_http.c: Where etcd is, and one HTTP request to it. */

/* A setting that is not set is the empty string. */
typedef struct EtcdSettings
{
	char *endpoints;
	char *user;
	const char *password;
	char *ca_file;
	char *cert_file;
	char *key_file;
	uint64 generation; /* rises when any of them is loaded, changed or not */
} EtcdSettings;

extern EtcdSettings etcd_settings;

extern void etcd_settings_init(void);

/* The URLs, without a closing slash. */
extern List *etcd_endpoints(void);

typedef struct HttpReply
{
	const char *problem; /* why there is no reply, or NULL */
	bool timed_out;
	long status;
	char *body;
} HttpReply;

/* The token may be NULL.  Interrupts are served during the wait. */
extern HttpReply etcd_http_post(const char *url, const char *token, const char *body,
								int timeout_ms);

/* Closes the connection, so that the next request reads the certificates again. */
extern void etcd_http_close(void);

/* --- etcd_json.c
 * JSON as etcd's gateway writes it.
 *
 * Bytes are in base64, 64-bit numbers are strings, and a field that is zero, false
 * or empty is left out.  No input raises an error.
 */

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
