/*
 * etcd_settings.c
 *	  Where etcd is, and how to log in to it.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "base/util/secret_setting.h"
#include "cluster/etcd/internal.h"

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
	else if (urls != NIL && !etcd_http_available())
	{
		GUC_check_errcode(ERRCODE_FEATURE_NOT_SUPPORTED);
		GUC_check_errmsg("this build of colocate cannot use etcd");
		GUC_check_errhint("Install libcurl's headers, run \"make clean\", and build it again.");
	}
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
