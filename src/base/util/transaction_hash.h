/*
 * transaction_hash.h
 *	  A hash table that is made when first used and gone with the transaction.
 */
#ifndef COLOCATE_TRANSACTION_HASH_H
#define COLOCATE_TRANSACTION_HASH_H

#include "lib/ilist.h"
#include "utils/hsearch.h"

/* A static variable, of which the user sets the first three fields. */
typedef struct TransactionHash
{
	const char *name;
	Size key_size;
	Size entry_size;

	HTAB *table;
	MemoryContext context; /* also for what the entries point to */
	dlist_node link;
} TransactionHash;

extern void *transaction_hash_find(TransactionHash *hash, const void *key);

/* A new entry is zero but for its key. */
extern void *transaction_hash_enter(TransactionHash *hash, const void *key);

extern Size transaction_hash_size(const TransactionHash *hash);
extern void transaction_hash_reset(TransactionHash *hash);
extern void transaction_hashes_reset(void);

#endif
