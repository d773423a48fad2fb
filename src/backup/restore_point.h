/*
 * restore_point.h
 *	  One named point in the WAL of every node, all showing the same transactions.
 */
#ifndef COLOCATE_RESTORE_POINT_H
#define COLOCATE_RESTORE_POINT_H

extern void restore_point_init(void);

#endif
