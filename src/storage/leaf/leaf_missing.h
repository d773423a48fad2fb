/*
 * leaf_missing.h
 *	  Keeps a shell's missing values for as long as its leaves need them.
 */
#ifndef COLOCATE_LEAF_MISSING_H
#define COLOCATE_LEAF_MISSING_H

/* Called when VACUUM FULL or CLUSTER copies a shell. */
extern void missing_values_keep(Oid shell);

/* Before the commit: gives those shells the missing values that their leaves still have. */
extern void missing_values_restore(void);
extern void missing_values_reset(void);

#endif
