/*
 * etcd_http.h
 *	  One HTTP request to etcd, through libcurl.
 */
#ifndef COLOCATE_ETCD_HTTP_H
#define COLOCATE_ETCD_HTTP_H

typedef struct HttpReply
{
	const char *problem; /* why there is no reply, or NULL */
	bool timed_out;
	long status;
	char *body;
} HttpReply;

/* False in a build without libcurl. */
extern bool etcd_http_available(void);

/* The token may be NULL.  Interrupts are served during the wait. */
extern HttpReply etcd_http_post(const char *url, const char *token, const char *body,
								int timeout_ms);

/* Closes the connection, so that the next request reads the certificates again. */
extern void etcd_http_close(void);

#endif
