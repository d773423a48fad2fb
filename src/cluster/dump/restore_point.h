/*
 * restore_point.h
 *	  One named point in the WAL of every node, all showing the same transactions.
 */
#ifndef COLOCATE_RESTORE_POINT_H
#define COLOCATE_RESTORE_POINT_H

/* Holds back the commit of a transaction that has written while a restore point is being made. */
extern void restore_point_await(void);

#endif
