/*
 * catalog_copy.h
 *	  Gives this node's catalog to one that joins or catches up.
 */
#ifndef COLOCATE_CATALOG_COPY_H
#define COLOCATE_CATALOG_COPY_H

/* Adds those rows of a catalog table that the node lacks. */
extern void copy_rows(int node, const char *table);

extern void copy_members(int node);

/* Makes a node's members those that catalog_rows() has given. */
extern void members_write(int node, const char *rows);

extern void copy_formation(int node);

/* With placement, leaves and routes.  The node has the shells, and lists none of them yet. */
extern void copy_zones_and_tables(int node);

#endif
