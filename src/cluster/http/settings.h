/*
 * settings.h
 *	  Where the management API listens, and which servers it makes a cluster of.
 */
#ifndef COLOCATE_HTTP_SETTINGS_H
#define COLOCATE_HTTP_SETTINGS_H

/* No string is NULL. */
typedef struct HttpSettings
{
	int port;
	char *address;
	char *database;
	const char *token;
	char *seed_name;
	const char *seed_nodes;
} HttpSettings;

extern HttpSettings http_settings;

extern void http_settings_init(void);

/* False for anything but a numeric address. */
extern bool address_is_loopback(const char *address);

#endif
