/*
 * leaf_missing.h
 *	  Keeps a shell's missing values for as long as its leaves need them.
 */
#ifndef COLOCATE_LEAF_MISSING_H
#define COLOCATE_LEAF_MISSING_H

extern void leaf_missing_init(void);

/* Called when VACUUM FULL or CLUSTER copies a shell. */
extern void missing_values_keep(Oid shell);

#endif
