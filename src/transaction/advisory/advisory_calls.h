/*
 * advisory_calls.h
 *	  Stands in for PostgreSQL's functions for advisory locks.
 */
#ifndef COLOCATE_ADVISORY_CALLS_H
#define COLOCATE_ADVISORY_CALLS_H

extern void advisory_init(void);

#endif
