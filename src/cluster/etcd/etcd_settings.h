/*
 * etcd_settings.h
 *	  Where etcd is, and how to log in to it.
 */
#ifndef COLOCATE_ETCD_SETTINGS_H
#define COLOCATE_ETCD_SETTINGS_H

#include "nodes/pg_list.h"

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

#endif
