/*
 * failover.h
 *	  Goes on without fenced nodes.
 */
#ifndef COLOCATE_FAILOVER_H
#define COLOCATE_FAILOVER_H

extern void failover_init(void);

/* Whether a fence has yet to take effect on the replicas.  No move starts meanwhile. */
extern bool failover_is_due(void);

/* The name of a fenced node's transaction that keeps the DDL lock here, or NULL. */
extern const char *lost_ddl_transaction(void);

#endif
