/*
 * rejoin.h
 *	  Takes a fenced node back, for a new term.
 */
#ifndef COLOCATE_REJOIN_H
#define COLOCATE_REJOIN_H

extern void rejoin_init(void);

/* Tells the fenced nodes that they are, and takes one back if it can.  Returns whether it has. */
extern bool rejoin_step(void);

#endif
