/*
 * leaf_guard.h
 *	  Keeps ordinary roles from leaves, directories and the catalog.
 */
#ifndef COLOCATE_LEAF_GUARD_H
#define COLOCATE_LEAF_GUARD_H

extern void leaf_guard_init(void);

#endif
