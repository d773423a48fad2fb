/*
 * leaf_guard.h
 *	  Keeps ordinary roles from leaves, directories and the catalog.
 */
#ifndef COLOCATE_LEAF_GUARD_H
#define COLOCATE_LEAF_GUARD_H

/* Set while a fragment runs for another node. */
extern bool running_fragment;

extern void leaf_guard_init(void);

#endif
