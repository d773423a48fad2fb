/*
 * table_index.h
 *	  CREATE INDEX CONCURRENTLY and DROP INDEX CONCURRENTLY on distributed tables.
 */
#ifndef COLOCATE_TABLE_INDEX_H
#define COLOCATE_TABLE_INDEX_H

extern void table_index_init(void);

#endif
