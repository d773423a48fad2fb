/*
 * restore.h
 *	  The hook that lets the statements of a dump work in a cluster.
 */
#ifndef COLOCATE_RESTORE_H
#define COLOCATE_RESTORE_H

extern void restore_init(void);

#endif
