/*
 * utility.h
 *	  The hook that carries utility statements to the other nodes.
 */
#ifndef COLOCATE_UTILITY_H
#define COLOCATE_UTILITY_H

/* Also sets up the DDL lock, sharing and replay. */
extern void utility_init(void);

#endif
