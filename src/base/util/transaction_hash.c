/*
 * transaction_hash.c
 *	  A hash table that is made when first used and gone with the transaction.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/util/transaction_hash.h"

/* Those that have a memory context. */
static dlist_head live_hashes = DLIST_STATIC_INIT(live_hashes);

static void
create(TransactionHash *hash)
{
	HASHCTL control = {.keysize = hash->key_size, .entrysize = hash->entry_size};

	transaction_hash_reset(hash);
	hash->context =
		AllocSetContextCreate(TopTransactionContext, "colocate hash", ALLOCSET_DEFAULT_SIZES);
	dlist_push_head(&live_hashes, &hash->link);

	control.hcxt = hash->context;
	hash->table = hash_create(hash->name, 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void *
transaction_hash_find(TransactionHash *hash, const void *key)
{
	return hash->table ? hash_search(hash->table, key, HASH_FIND, NULL) : NULL;
}

void *
transaction_hash_enter(TransactionHash *hash, const void *key)
{
	char *entry;
	bool found;

	if (hash->table == NULL)
		create(hash);
	entry = hash_search(hash->table, key, HASH_ENTER, &found);
	if (!found)
		memset(entry + hash->key_size, 0, hash->entry_size - hash->key_size);
	return entry;
}

Size
transaction_hash_size(const TransactionHash *hash)
{
	return hash->context ? MemoryContextMemAllocated(hash->context, true) : 0;
}

void
transaction_hash_reset(TransactionHash *hash)
{
	if (hash->context == NULL)
		return;
	dlist_delete(&hash->link);
	MemoryContextDelete(hash->context);
	hash->context = NULL;
	hash->table = NULL;
}

void
transaction_hashes_reset(void)
{
	while (!dlist_is_empty(&live_hashes))
		transaction_hash_reset(dlist_head_element(TransactionHash, link, &live_hashes));
}
