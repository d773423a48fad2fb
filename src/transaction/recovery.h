/*
 * recovery.h
 *	  Settles the prepared transactions that a crash or a lost link has left.
 */
#ifndef COLOCATE_RECOVERY_H
#define COLOCATE_RECOVERY_H

extern void recovery_init(void);

#endif
