/*
 * etcd.h
 *	  A small client for etcd's v3 JSON API.
 *
 * A call tries the endpoints in turn, starting with the one that answered last, and takes no longer
 * than its timeout in all.  Failure is a result and never an error, since etcd may be down for
 * long; etcd_problem() then says why.  A call that has failed may still take effect.  Keys and
 * values are text.  Interrupts are served while a call waits.
 *
 * etcd.c has the calls, etcd_http.c the settings and the transport, and etcd_json.c reads the
 * replies.  What the keys mean is the business of failover/lease_keeper.c.
 */
#ifndef COLOCATE_ETCD_H
#define COLOCATE_ETCD_H

#include "nodes/pg_list.h"

typedef struct EtcdEntry
{
	char *key;
	char *value;
	int64 revision; /* of its last change */
} EtcdEntry;

typedef enum EtcdResult
{
	ETCD_FAILED,
	ETCD_REFUSED, /* the lease is gone, or a key has another revision */
	ETCD_DONE
} EtcdResult;

/* Whether colocate.etcd_endpoints is set.  Costs next to nothing. */
extern bool etcd_configured(void);

/* Why the last call failed, as a sentence without secrets. */
extern const char *etcd_problem(void);

/* The EtcdEntries whose keys start so, by a linearizable read. */
extern EtcdResult etcd_list(const char *prefix, List **entries, int timeout_ms);

/*
 * Writes a key, which goes with the lease unless that is zero, if the key of each
 * EtcdEntry in "unchanged" still has that revision.  An absent key has revision zero.
 * The request may be sent twice, so the change that refuses it can be its own.
 */
extern EtcdResult etcd_put(const char *key, const char *value, int64 lease, List *unchanged,
						   int timeout_ms);

/* After ETCD_DONE, the lease lasts at least "seconds" from the start of the call. */
extern EtcdResult etcd_lease_grant(int seconds, int64 *lease, int timeout_ms);

/*
 * After ETCD_DONE from this and then from etcd_list() in the same process, the lease
 * lasts its full time again from the start of this call.  A deposed leader may answer
 * the renewal alone; etcd_list() detects that, and repeats it.
 */
extern EtcdResult etcd_lease_renew(int64 lease, int timeout_ms);

/* Deletes its keys too. */
extern EtcdResult etcd_lease_revoke(int64 lease, int timeout_ms);

#endif
