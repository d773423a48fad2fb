/*
 * response.c
 *	  The answer to a request, and the JSON in it.
 */
#include "postgres.h"

#include "cluster/http/internal.h"

const char *
http_reason(HttpStatus status)
{
	switch (status)
	{
		case HTTP_OK:
			return "OK";
		case HTTP_BAD_REQUEST:
			return "Bad Request";
		case HTTP_UNAUTHORIZED:
			return "Unauthorized";
		case HTTP_FORBIDDEN:
			return "Forbidden";
		case HTTP_NOT_FOUND:
			return "Not Found";
		case HTTP_METHOD_NOT_ALLOWED:
			return "Method Not Allowed";
		case HTTP_REQUEST_TIMEOUT:
			return "Request Timeout";
		case HTTP_CONFLICT:
			return "Conflict";
		case HTTP_CONTENT_TOO_LARGE:
			return "Content Too Large";
		case HTTP_UNSUPPORTED_MEDIA_TYPE:
			return "Unsupported Media Type";
		case HTTP_UNAVAILABLE:
			return "Service Unavailable";
		case HTTP_INTERNAL_ERROR:
		case HTTP_UNANSWERED:
			break;
	}
	return "Internal Server Error";
}

void
respond_json(Response *response, const char *json)
{
	response->status = HTTP_OK;
	appendStringInfoString(response->body, json);
}

void
respond_problem(Response *response, HttpStatus status, const char *title, const char *detail,
				const char *code)
{
	StringInfo out = response->body;

	response->status = status;
	resetStringInfo(out);
	appendStringInfo(out, "{\"title\":%s,\"status\":%d", json_string(title), status);
	if (detail != NULL)
		appendStringInfo(out, ",\"detail\":%s", json_string(detail));
	if (code != NULL)
		appendStringInfo(out, ",\"code\":%s", json_string(code));
	if (status == HTTP_BAD_REQUEST && response->error_field != NULL && detail != NULL)
		appendStringInfo(out, ",\"invalidParams\":[{\"name\":%s,\"reason\":%s}]",
						 json_string(response->error_field), json_string(detail));
	appendStringInfoChar(out, '}');
}

void
respond_error(Response *response, const ErrorData *error)
{
	char *detail = error->message;

	if (error->detail != NULL)
		detail = psprintf("%s\n%s", detail, error->detail);
	if (error->hint != NULL)
		detail = psprintf("%s\n%s", detail, error->hint);
	respond_problem(response, response->error_status, http_reason(response->error_status), detail,
					unpack_sql_state(error->sqlerrcode));
}
