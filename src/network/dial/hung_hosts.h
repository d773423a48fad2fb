/*
 * hung_hosts.h
 *	  Which hosts have lately kept a process of this server waiting.
 */
#ifndef COLOCATE_HUNG_HOSTS_H
#define COLOCATE_HUNG_HOSTS_H

#include "network/dial/conninfo.h"

extern void hung_hosts_init(void);

extern void host_note_hung(const Endpoint *endpoint, bool hung);

/* Only a hint: it may be about another host. */
extern bool host_has_hung(const Endpoint *endpoint);

#endif
