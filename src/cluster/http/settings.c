/*
 * settings.c
 *	  Where the management API listens, and which servers it makes a cluster of.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include "base/util/secret_setting.h"
#include "cluster/http/internal.h"

HttpSettings http_settings;

static char *blank_token;
static char *blank_seed_nodes;

static void
assign_token(const char *value, void *extra)
{
	http_settings.token = extra;
}

static const char *
show_token(void)
{
	return secret_setting_mask(http_settings.token);
}

static void
assign_seed_nodes(const char *value, void *extra)
{
	http_settings.seed_nodes = extra;
}

static const char *
show_seed_nodes(void)
{
	return secret_setting_mask(http_settings.seed_nodes);
}

void
http_settings_init(void)
{
	DefineCustomIntVariable("colocate.http_port", "The port of the management API.",
							"Zero turns it off.", &http_settings.port, 0, 0, PG_UINT16_MAX,
							PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("colocate.http_address", "The IP address of the management API.",
							   "Any but a loopback address needs colocate.http_token.",
							   &http_settings.address, "127.0.0.1", PGC_POSTMASTER, 0, NULL, NULL,
							   NULL);
	DefineCustomStringVariable(
		"colocate.http_database", "The database whose cluster the management API manages.", NULL,
		&http_settings.database, "postgres", PGC_POSTMASTER, GUC_IS_NAME, NULL, NULL, NULL);
	DefineCustomStringVariable("colocate.http_token",
							   "The bearer token that requests to the management API must carry.",
							   NULL, &blank_token, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY,
							   secret_setting_check, assign_token, show_token);
	DefineCustomStringVariable("colocate.seed_name", "This server's name among the seed nodes.",
							   "If it is empty, cluster_name is used.", &http_settings.seed_name,
							   "", PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomStringVariable(
		"colocate.seed_nodes", "The servers of which the management API forms a cluster.",
		"Each is name=URI, and commas separate them.", &blank_seed_nodes, "", PGC_SIGHUP,
		GUC_SUPERUSER_ONLY, secret_setting_check, assign_seed_nodes, show_seed_nodes);
}

bool
address_is_loopback(const char *address)
{
	struct in_addr v4;
	struct in6_addr v6;

	if (inet_pton(AF_INET, address, &v4) == 1)
		return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return inet_pton(AF_INET6, address, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}
