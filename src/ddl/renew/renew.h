/*
 * renew.h
 *	  Giving a returning node the DDL that it has missed.
 *
 * renew.c compares the node's objects with the cluster's definitions.  renew_alter.c changes in
 * place those that it can, and renew_drop.c removes the rest so that they can be created again.
 * renew_tables.c and kept_rows.c see to it that rows which only this node has survive both.
 */
#ifndef COLOCATE_RENEW_H
#define COLOCATE_RENEW_H

/* --- renew.c
 * Makes another node's shared objects the same as this node's, whatever it has now.
 *
 * The caller holds the DDL lock on that node and on all that are not fenced.  Between
 * the two calls the node lists no distributed table, and is to be given the catalog.
 */

extern void renew_begin(int node);
extern void renew_finish(int node);

#endif
