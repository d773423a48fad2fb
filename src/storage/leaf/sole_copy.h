/*
 * sole_copy.h
 *	  Whether a transaction has written anything here that no other node has.
 */
#ifndef COLOCATE_SOLE_COPY_H
#define COLOCATE_SOLE_COPY_H

/* Leaves aside.  May err towards true. */
extern bool wrote_sole_copy(void);

#endif
