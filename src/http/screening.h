/*
 * screening.h
 *	  Which requests are refused for their heads alone.
 *
 * This runs inside libmicrohttpd, so it allocates nothing and raises no error.
 */
#ifndef COLOCATE_HTTP_SCREENING_H
#define COLOCATE_HTTP_SCREENING_H

#include "http/routes.h"

/* A header that is absent is NULL, and so is the route of an unknown path. */
typedef struct RequestHead
{
	const char *method;
	const HttpRoute *route;
	const char *host;
	const char *origin;
	const char *authorization;
	const char *content_type;
	const char *content_length;
} RequestHead;

typedef struct Refusal
{
	HttpStatus status;
	const char *detail; /* needs no escapes in JSON */
} Refusal;

extern const Refusal body_too_large;

/* Its status is HTTP_UNANSWERED if the request may go on. */
extern Refusal screen_request(const RequestHead *head);

/* False for anything but a numeric address. */
extern bool address_is_loopback(const char *address);

#endif
