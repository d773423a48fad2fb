/*
 * response.h
 *	  The answer to a request, and the JSON in it.
 */
#ifndef COLOCATE_HTTP_RESPONSE_H
#define COLOCATE_HTTP_RESPONSE_H

#include "lib/stringinfo.h"

#define JSON_TYPE "application/json"
#define PROBLEM_TYPE "application/problem+json"

typedef enum HttpStatus
{
	HTTP_UNANSWERED = 0,
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_REQUEST_TIMEOUT = 408,
	HTTP_CONFLICT = 409,
	HTTP_CONTENT_TOO_LARGE = 413,
	HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
	HTTP_INTERNAL_ERROR = 500,
	HTTP_UNAVAILABLE = 503
} HttpStatus;

typedef struct Response
{
	HttpStatus status;
	StringInfo body;

	/* What an error is answered with, and which field of the request it is blamed on, if any. */
	HttpStatus error_status;
	const char *error_field;
} Response;

extern const char *http_reason(HttpStatus status);

/* Writes a problem document.  Any of the strings but the title may be NULL. */
extern void respond_problem(Response *response, HttpStatus status, const char *title,
							const char *detail, const char *code);

extern void respond_error(Response *response, const ErrorData *error);

/* Writes a whole body of JSON. */
extern void respond_json(Response *response, const char *json);

extern char *json_string(const char *text);

#endif
