/*
 * table_access.h
 *	  The access method of shell tables.
 */
#ifndef COLOCATE_TABLE_ACCESS_H
#define COLOCATE_TABLE_ACCESS_H

/* Comes after the transaction's init, so that writes are finished before it commits. */
extern void table_access_init(void);

#endif
