/*
 * utility.h
 *	  The hook that carries utility statements to the other nodes.
 */
#ifndef COLOCATE_UTILITY_H
#define COLOCATE_UTILITY_H

extern void utility_init(void);

#endif
