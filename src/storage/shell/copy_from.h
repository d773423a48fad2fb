/*
 * copy_from.h
 *	  Makes a failing COPY FROM report the line that one PostgreSQL would.
 */
#ifndef COLOCATE_COPY_FROM_H
#define COLOCATE_COPY_FROM_H

/* Calls a function that runs a COPY FROM, and completes its writes. */
extern void copy_from_run(void (*run)(void *arg), void *arg);

#endif
