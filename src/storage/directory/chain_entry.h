/*
 * chain_entry.h
 *	  Locks the entries of a chain's directory, and places children by them.
 */
#ifndef COLOCATE_CHAIN_ENTRY_H
#define COLOCATE_CHAIN_ENTRY_H

#include "storage/leaf/key_value.h"
#include "storage/write/row_op.h"

/* The partitions of a child's rows.  Their directory entries stay share-locked. */
extern void chain_place(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid,
						int *partitions);

/* Forgets which entries are locked, since a rollback may have released them. */
extern void chain_forget_locks(void);

/* Forgets one entry, which is about to be pointed elsewhere. */
extern void chain_forget_lock(const Key *key, uint64 hash);

/* An operation for entries of a key's directory, whose row and partition are yet to be set. */
extern RowOp chain_entry_op(RowOpKind kind, const Key *key, CommandId cid);
extern void chain_entry_store(TupleTableSlot *entry, const Key *key, const KeyValue *value,
							  int partition);

/* Whether another transaction has pointed an entry elsewhere, at whatever time. */
#define entry_was_moved(result) ((result)->updated && !(result)->own)

/* Follows the locking of such an entry. */
extern void chain_await_moves(void);

extern void chain_refuse_on_link(const OpenTable *table);

#endif
