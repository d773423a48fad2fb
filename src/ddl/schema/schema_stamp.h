/*
 * schema_stamp.h
 *	  Tells at a glance whether two nodes have had the same DDL.
 */
#ifndef COLOCATE_SCHEMA_STAMP_H
#define COLOCATE_SCHEMA_STAMP_H

/* Never zero. */
extern int64 random_id(void);

extern int64 schema_stamp(void);

/* Stores it if the transaction writes on this node.  The caller holds the DDL lock here. */
extern void schema_stamp_at_commit(int64 stamp);

extern void schema_stamp_store(void);
extern void schema_stamp_abort(SubTransactionId id);
extern void schema_stamp_reset(void);

#endif
