/*
 * etcd_http.c
 *	  The settings that say where etcd is, and one HTTP request to it through libcurl.
 *
 * A resolver that hangs must not cost this node its lease.  So libcurl is told the host's last
 * known addresses, and never asks the resolver itself.  They are looked up anew in the background:
 * now and then, and after a failure.
 */
#include "postgres.h"

#ifdef COLOCATE_LIBCURL
#include <curl/curl.h>
#endif

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

#include "base/util/secret_setting.h"
#include "cluster/etcd/internal.h"
#include "network/dial/dial.h"

/* The settings */

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SEPARATORS ", \t\r\n"

EtcdSettings etcd_settings;

static char *blank_password;
static bool endpoints_refused;

static List *
split_urls(const char *text)
{
	List *urls = NIL;

	while (*(text += strspn(text, SEPARATORS)) != '\0')
	{
		size_t length = strcspn(text, SEPARATORS);

		urls = lappend(urls, pnstrdup(text, text[length - 1] == '/' ? length - 1 : length));
		text += length;
	}
	return urls;
}

List *
etcd_endpoints(void)
{
	return split_urls(etcd_settings.endpoints);
}

/* Takes scheme://host[:port] and no more, so that libcurl cannot read it in another way. */
static bool
url_is_valid(const char *url)
{
	const char *rest;
	size_t length;
	long port;

	if (strncmp(url, "http://", 7) != 0 && strncmp(url, "https://", 8) != 0)
		return false;
	rest = strchr(url, '/') + 2;

	if (*rest == '[')
	{
		length = strspn(++rest, DIGITS "abcdefABCDEF:.");
		if (rest[length] != ']')
			return false;
		rest++;
	}
	else
		length = strspn(rest, DIGITS LETTERS "-._");
	if (length == 0)
		return false;
	rest += length;

	if (*rest == '\0')
		return true;
	if (*rest++ != ':' || rest[strspn(rest, DIGITS)] != '\0')
		return false;
	port = strtol(rest, NULL, 10);
	return port >= 1 && port <= PG_UINT16_MAX;
}

static bool
check_endpoints(char **value, void **extra, GucSource source)
{
	List *urls = split_urls(*value);
	ListCell *cell;
	int invalid = 0;

	foreach (cell, urls)
		if (invalid == 0 && !url_is_valid(lfirst(cell)))
			invalid = foreach_current_index(cell) + 1;

	endpoints_refused = true;
	if (invalid != 0 || (urls == NIL && **value != '\0'))
	{
		/* The usual message would repeat the value, with any password in it. */
		GUC_check_errmsg("invalid value for parameter \"colocate.etcd_endpoints\"");
		GUC_check_errdetail("Endpoint %d is not of the form http://host:port or https://host:port.",
							Max(invalid, 1));
		if (strchr(*value, '@') != NULL)
			GUC_check_errhint("Put credentials in colocate.etcd_user and colocate.etcd_password.");
	}
#ifndef COLOCATE_LIBCURL
	else if (urls != NIL)
	{
		GUC_check_errcode(ERRCODE_FEATURE_NOT_SUPPORTED);
		GUC_check_errmsg("this build of colocate cannot use etcd");
		GUC_check_errhint("Install libcurl's headers, run \"make clean\", and build it again.");
	}
#endif
	else
		endpoints_refused = false;

	list_free_deep(urls);
	return !endpoints_refused;
}

static void
assign_any(const char *value, void *extra)
{
	etcd_settings.generation++;
}

static void
assign_password(const char *value, void *extra)
{
	etcd_settings.password = extra;
	etcd_settings.generation++;
}

static const char *
show_password(void)
{
	return secret_setting_mask(etcd_settings.password);
}

static void
define_private(const char *name, const char *description, char **variable)
{
	DefineCustomStringVariable(name, description, NULL, variable, "", PGC_SIGHUP,
							   GUC_SUPERUSER_ONLY, NULL, assign_any, NULL);
}

void
etcd_settings_init(void)
{
	DefineCustomStringVariable(
		"colocate.etcd_endpoints", "The URLs of an etcd cluster, separated by commas.",
		"Setting this turns automatic failover on.", &etcd_settings.endpoints, "", PGC_SIGHUP, 0,
		check_endpoints, assign_any, NULL);

	/* PostgreSQL only warns, and the node would serve without the lease that others count on. */
	if (endpoints_refused)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("cannot start with this value of colocate.etcd_endpoints"));

	define_private("colocate.etcd_user", "The user name for etcd.", &etcd_settings.user);
	DefineCustomStringVariable("colocate.etcd_password", "The password for etcd.", NULL,
							   &blank_password, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY,
							   secret_setting_check, assign_password, show_password);
	define_private("colocate.etcd_ca_file",
				   "The authorities that sign etcd's certificates, in place of the system's.",
				   &etcd_settings.ca_file);
	define_private("colocate.etcd_cert_file", "The certificate to show to etcd.",
				   &etcd_settings.cert_file);
	define_private("colocate.etcd_key_file", "The private key of colocate.etcd_cert_file.",
				   &etcd_settings.key_file);
}

/* The request */

#ifdef COLOCATE_LIBCURL

#define MAX_REPLY_SIZE (1024 * 1024)

/* The connection, a second while it is being made, and the pair that wakes libcurl. */
#define DESCRIPTORS 4

#define LOOKUP_INTERVAL_MS 10000

/* A signal that comes just before a wait is noticed after this long. */
#define WAIT_SLICE_MS 100

typedef struct Transfer
{
	CURL *handle;
	struct curl_slist *headers;
	struct curl_slist *addresses;
	char *body; /* malloc'd, since no error may be thrown through libcurl */
	size_t length;
	bool too_long;
	char error[CURL_ERROR_SIZE];
} Transfer;

/* Holds the connection between requests. */
static CURLM *multi;

static bool
start_libcurl(void)
{
	static bool started;

	if (!started)
	{
		if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
			return false;
		for (int i = 0; i < DESCRIPTORS; i++)
			ReserveExternalFD();
		started = true;
	}
	if (multi == NULL && (multi = curl_multi_init()) != NULL)
		curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 1L);
	return multi != NULL;
}

void
etcd_http_close(void)
{
	if (multi != NULL)
		curl_multi_cleanup(multi);
	multi = NULL;
}

static size_t
receive(char *data, size_t size, size_t count, void *argument)
{
	Transfer *transfer = argument;
	size_t length = size * count;
	char *body;

	transfer->too_long = length > MAX_REPLY_SIZE - transfer->length;
	if (transfer->too_long || length == 0)
		return 0;
	body = realloc(transfer->body, transfer->length + length);
	if (body == NULL)
		return 0;
	memcpy(body + transfer->length, data, length);
	transfer->body = body;
	transfer->length += length;
	return length;
}

static bool
add_header(Transfer *transfer, const char *header)
{
	struct curl_slist *headers = curl_slist_append(transfer->headers, header);

	if (headers != NULL)
		transfer->headers = headers;
	return headers != NULL;
}

#define set_option(option, value) (curl_easy_setopt(transfer->handle, option, value) == CURLE_OK)

static bool
set_tls_options(Transfer *transfer)
{
	if (etcd_settings.ca_file[0] != '\0')
	{
		/* This fails with TLS libraries that have no such folder to begin with. */
		(void) set_option(CURLOPT_CAPATH, NULL);
		if (!set_option(CURLOPT_CAINFO, etcd_settings.ca_file))
			return false;
	}
	if (etcd_settings.cert_file[0] != '\0' && !set_option(CURLOPT_SSLCERT, etcd_settings.cert_file))
		return false;
	if (etcd_settings.key_file[0] != '\0' && !set_option(CURLOPT_SSLKEY, etcd_settings.key_file))
		return false;

	/* Without a passphrase, OpenSSL would ask the terminal for that of an encrypted key. */
	return set_option(CURLOPT_KEYPASSWD, "") && set_option(CURLOPT_SSL_VERIFYPEER, 1L) &&
		   set_option(CURLOPT_SSL_VERIFYHOST, 2L) &&
		   set_option(CURLOPT_SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2);
}

static bool
prepare(Transfer *transfer, const char *url, const char *token, const char *body, int timeout_ms)
{
	if (!start_libcurl() || (transfer->handle = curl_easy_init()) == NULL)
		return false;

	/* With "hasleader", a member that is cut off from the others says so at once. */
	if (!add_header(transfer, "Content-Type: application/json") ||
		!add_header(transfer, "Expect:") ||
		!add_header(transfer, "Grpc-Metadata-hasleader: true") ||
		(token != NULL && !add_header(transfer, psprintf("Authorization: %s", token))))
		return false;

	return
#if LIBCURL_VERSION_NUM >= 0x075500
		set_option(CURLOPT_PROTOCOLS_STR, "http,https") &&
#else
		set_option(CURLOPT_PROTOCOLS, (long) (CURLPROTO_HTTP | CURLPROTO_HTTPS)) &&
#endif
		set_option(CURLOPT_ERRORBUFFER, transfer->error) && set_option(CURLOPT_URL, url) &&
		set_option(CURLOPT_PROXY, "") && set_option(CURLOPT_FOLLOWLOCATION, 0L) &&
		set_option(CURLOPT_NOSIGNAL, 1L) && set_option(CURLOPT_TIMEOUT_MS, (long) timeout_ms) &&
		set_option(CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1) &&
		set_option(CURLOPT_RESOLVE, transfer->addresses) &&
		set_option(CURLOPT_HTTPHEADER, transfer->headers) && set_option(CURLOPT_POSTFIELDS, body) &&
		set_option(CURLOPT_WRITEFUNCTION, receive) && set_option(CURLOPT_WRITEDATA, transfer) &&
		(strncmp(url, "https:", 6) != 0 || set_tls_options(transfer)) &&
		curl_multi_add_handle(multi, transfer->handle) == CURLM_OK;
}

static HttpReply
perform(Transfer *transfer)
{
	HttpReply reply = {0};
	CURLMcode code;
	CURLMsg *message;
	int count;

	while ((code = curl_multi_perform(multi, &count)) == CURLM_OK && count > 0)
	{
		pgstat_report_wait_start(PG_WAIT_EXTENSION);
		code = curl_multi_poll(multi, NULL, 0, WAIT_SLICE_MS, NULL);
		pgstat_report_wait_end();
		if (code != CURLM_OK)
			break;
		CHECK_FOR_INTERRUPTS();
	}

	message = curl_multi_info_read(multi, &count);
	if (message == NULL)
		reply.problem = curl_multi_strerror(code);
	else if (transfer->too_long)
		reply.problem = "the reply is too long";
	else if (message->data.result != CURLE_OK)
	{
		reply.timed_out = message->data.result == CURLE_OPERATION_TIMEDOUT;
		reply.problem = transfer->error[0] != '\0' ? pstrdup(transfer->error)
												   : curl_easy_strerror(message->data.result);
	}
	else
	{
		curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply.status);
		reply.body = pnstrdup(transfer->body ? transfer->body : "", transfer->length);
	}
	return reply;
}

static HttpReply
post_to(const char *addresses, const char *url, const char *token, const char *body,
		Moment deadline)
{
	Transfer *transfer = palloc0(sizeof(Transfer));
	long timeout = milliseconds_until(deadline);
	HttpReply reply;

	PG_TRY();
	{
		transfer->addresses = curl_slist_append(NULL, addresses);

		/* To libcurl, a timeout of zero means no limit. */
		if (transfer->addresses != NULL &&
			prepare(transfer, url, token, body, (int) Max(timeout, 1)))
			reply = perform(transfer);
		else
			reply = (HttpReply){.problem = "libcurl could not set up the request"};
	}
	PG_FINALLY();
	{
		if (transfer->handle != NULL)
		{
			curl_multi_remove_handle(multi, transfer->handle);
			curl_easy_cleanup(transfer->handle);
		}
		curl_slist_free_all(transfer->headers);
		curl_slist_free_all(transfer->addresses);
		free(transfer->body);
	}
	PG_END_TRY();

	pfree(transfer);
	return reply;
}

/* The setting's check has left only scheme://host[:port].  An IPv6 address loses its brackets. */
static char *
host_of(const char *url, long *port)
{
	const char *start = strchr(url, '/') + 2;
	bool bracketed = *start == '[';
	size_t length = strcspn(start + bracketed, bracketed ? "]" : ":/");
	const char *rest = start + length + (bracketed ? 2 : 0);

	if (*rest == ':')
		*port = strtol(rest + 1, NULL, 10);
	else
		*port = strncmp(url, "https:", 6) == 0 ? 443 : 80;
	return pnstrdup(start + bracketed, length);
}

/* An endpoint that is not in use may be needed when the resolver is gone. */
static void
look_up_endpoints(void)
{
	ListCell *cell;
	long port;

	resolver_collect();
	foreach (cell, etcd_endpoints())
	{
		char *host = host_of(lfirst(cell), &port);
		HostLookup *lookup = host_is_numeric(host) ? NULL : lookup_find(host);

		if (lookup != NULL &&
			(lookup->started == 0 || has_lasted(lookup->started, LOOKUP_INTERVAL_MS)))
			lookup_start(lookup);
	}
}

/* Waits only if no address of the name has ever been known. */
static void
await_addresses(HostLookup *lookup, HostAddresses *addresses, Moment deadline)
{
	(void) lookup_addresses(lookup, addresses);
	if (addresses->count == 0)
		lookup_start(lookup);
	while (addresses->count == 0 && lookup->pending && steady_clock() < deadline)
	{
		(void) WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT | WL_SOCKET_READABLE,
			resolver_socket(), milliseconds_until(deadline), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		resolver_collect();
		(void) lookup_addresses(lookup, addresses);
	}
}

/* For any host, however libcurl spells it.  Each request replaces the entry of the last. */
static char *
resolve_entry(const HostAddresses *addresses, long port)
{
	StringInfo entry = makeStringInfo();

	appendStringInfo(entry, "*:%ld", port);
	for (int i = 0; i < addresses->count; i++)
		appendStringInfo(entry, strchr(addresses->items[i], ':') ? "%c[%s]" : "%c%s",
						 i == 0 ? ':' : ',', addresses->items[i]);
	return entry->data;
}

HttpReply
etcd_http_post(const char *url, const char *token, const char *body, int timeout_ms)
{
	Moment deadline = after_milliseconds(timeout_ms);
	long port;
	char *host = host_of(url, &port);
	HostLookup *lookup = host_is_numeric(host) ? NULL : lookup_find(host);
	HostAddresses addresses = {.count = 1};
	HttpReply reply;

	look_up_endpoints();
	if (lookup == NULL)
		strlcpy(addresses.items[0], host, HOST_ADDRESS_SIZE);
	else
	{
		await_addresses(lookup, &addresses, deadline);
		if (addresses.count == 0)
			return (HttpReply){
				.problem = psprintf("could not resolve host \"%s\": %s", host,
									lookup->problem ? lookup->problem : "no answer in time")};
	}

	reply = post_to(resolve_entry(&addresses, port), url, token, body, deadline);
	if (lookup != NULL && (reply.problem != NULL || reply.status != 200))
		lookup_start(lookup);
	return reply;
}

#else

HttpReply
etcd_http_post(const char *url, const char *token, const char *body, int timeout_ms)
{
	return (HttpReply){.problem = "colocate was built without libcurl"};
}

void
etcd_http_close(void)
{
}

#endif
