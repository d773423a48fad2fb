/*
 * renew.h
 *	  Giving a returning node the DDL that it has missed.
 */
#ifndef COLOCATE_RENEW_H
#define COLOCATE_RENEW_H

/* --- renew.c
 * Makes another node's shared objects the same as this node's, whatever it has now.
 *
 * The caller holds the DDL lock on that node and on all that are not fenced.  Between
 * the two calls the node lists no distributed table, and is to be given the catalog.
 */

extern void renew_init(void);

extern void renew_begin(int node);
extern void renew_finish(int node);

#endif
