/*
 * sequence_guard.h
 *	  Refuses an identity that a subscription has drawn from a shared sequence.
 */
#ifndef COLOCATE_SEQUENCE_GUARD_H
#define COLOCATE_SEQUENCE_GUARD_H

extern void sequence_guard_check(void);

#endif
