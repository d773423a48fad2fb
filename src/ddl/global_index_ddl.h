/*
 * global_index_ddl.h
 *	  Gives a directory to each unique index that its partitions cannot enforce alone.
 */
#ifndef COLOCATE_GLOBAL_INDEX_DDL_H
#define COLOCATE_GLOBAL_INDEX_DDL_H

/* Makes and fills the directories that a table lacks, and forgets those that are gone. */
extern void global_indexes_reconcile(Oid relid);

/* Makes an index's directory anew, if it needs one. */
extern void global_index_rebuild(Oid relid, Oid index);

#endif
