/*
 * predicate_lists.h
 *	  Walks the lists of predicate_internals.h in any version.
 *
 * 15 links them with SHM_QUEUE, and later versions with dlist.  Both are circles of a "prev" and a
 *"next" pointer, with a head of the same form.
 */
#ifndef COLOCATE_PREDICATE_LISTS_H
#define COLOCATE_PREDICATE_LISTS_H

#include "miscadmin.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "storage/predicate.h"
#include "storage/predicate_internals.h"

#if PG_VERSION_NUM >= 160000
#define predicate_list_head(list) (&(list)->head)
#define ActiveTransaction SERIALIZABLEXACT
#define ACTIVE_LINK xactLink
#define active_transaction(element) (element)
#else
#define predicate_list_head(list) (list)
#define ActiveTransaction PredXactListElementData
#define ACTIVE_LINK link
#define active_transaction(element) (&(element)->sxact)
#endif

/* From 18, the piece of shared memory that has the list also has its elements. */
#if PG_VERSION_NUM >= 180000
#define PREDICATE_TRANSACTIONS_SIZE                                                                \
	(PredXactListDataSize +                                                                        \
	 (Size) 10 * (MaxBackends + max_prepared_xacts) * sizeof(SERIALIZABLEXACT))
#else
#define PREDICATE_TRANSACTIONS_SIZE PredXactListDataSize
#endif

#define predicate_list_is_empty(list) (predicate_list_head(list)->next == predicate_list_head(list))

#define predicate_list_element(type, member, link)                                                 \
	((type *) ((char *) (link) -offsetof(type, member)))

#define foreach_in_predicate_list(type, element, member, list)                                     \
	for (type *element = predicate_list_element(type, member, predicate_list_head(list)->next);    \
		 &element->member != predicate_list_head(list);                                            \
		 element = predicate_list_element(type, member, element->member.next))

/*
 * PostgreSQL enters a transaction's id when it assigns that.  If LOCK TABLE has done so before
 * there was a record, neither readers nor COMMIT PREPARED would find it.  Call this once for such a
 * record.
 */
static inline void
predicate_register_early_xid(void)
{
	SERIALIZABLEXACT *own = ShareSerializableXact();

	if (own == NULL || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	own->topXid = InvalidTransactionId;
	RegisterPredicateLockingXid(GetTopTransactionId());
}

#endif
