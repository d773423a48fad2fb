/*
 * screening.c
 *	  Which requests are refused for their heads alone.
 *
 * Without a token, whoever reaches the loopback address may do anything, and a
 * web page can make the user's browser go there.  A browser gives itself away by
 * Origin or, if the page's own name has been pointed at this machine, by Host.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include "http/screening.h"
#include "http/settings.h"

#define BEARER "Bearer "

const Refusal body_too_large = {
	HTTP_CONTENT_TOO_LARGE, "The body may have " CppAsString2(MAX_REQUEST_BODY) " bytes at most."};

bool
address_is_loopback(const char *address)
{
	struct in_addr v4;
	struct in6_addr v6;

	if (inet_pton(AF_INET, address, &v4) == 1)
		return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return inet_pton(AF_INET6, address, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

static bool
host_is_loopback(const char *host)
{
	bool bracketed = host[0] == '[';
	size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
	char name[INET6_ADDRSTRLEN];

	if (length >= sizeof(name))
		return false;
	strlcpy(name, host + bracketed, length + 1);
	return pg_strcasecmp(name, "localhost") == 0 || address_is_loopback(name);
}

/* Its time depends on the length of what was offered, and not on how much of that is right. */
static bool
bears_token(const char *authorization)
{
	const char *token = http_settings.token;
	size_t token_length = strlen(token);
	volatile unsigned char difference;
	const char *offered;
	size_t length;

	if (authorization == NULL || pg_strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
		return false;
	offered = authorization + strlen(BEARER);
	length = strlen(offered);
	difference = length != token_length;
	for (size_t i = 0; i < length; i++)
		difference |= offered[i] ^ token[i % token_length];
	return difference == 0;
}

static bool
is_json(const char *content_type)
{
	return content_type != NULL && strcspn(content_type, "; \t") == strlen(JSON_TYPE) &&
		   pg_strncasecmp(content_type, JSON_TYPE, strlen(JSON_TYPE)) == 0;
}

Refusal
screen_request(const RequestHead *head)
{
	const char *method = strcmp(head->method, "HEAD") == 0 ? "GET" : head->method;

	if (http_settings.token[0] != '\0')
	{
		if (!route_is_probe(head->route) && !bears_token(head->authorization))
			return (Refusal){HTTP_UNAUTHORIZED,
							 "Send colocate.http_token in the header Authorization: Bearer."};
	}
	else if (head->origin != NULL || (head->host != NULL && !host_is_loopback(head->host)))
		return (Refusal){HTTP_FORBIDDEN,
						 "Without colocate.http_token, a request must have no "
						 "Origin, and a Host that is localhost or a loopback address."};

	if (head->route == NULL)
		return (Refusal){HTTP_NOT_FOUND, "There is no such path."};
	if (strcmp(method, head->route->method) != 0)
		return (Refusal){HTTP_METHOD_NOT_ALLOWED, "See the header Allow."};
	if (head->content_length != NULL && strtou64(head->content_length, NULL, 10) > MAX_REQUEST_BODY)
		return body_too_large;
	if (strcmp(method, "POST") == 0 && !is_json(head->content_type))
		return (Refusal){HTTP_UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: " JSON_TYPE "."};
	return (Refusal){HTTP_UNANSWERED};
}
