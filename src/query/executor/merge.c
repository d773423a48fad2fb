/*
 * merge.c
 *	  One sorted stream of rows from several.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/sortsupport.h"

#include "query/executor/internal.h"

struct Merge
{
	int nkeys;
	SortSupport keys;
	int count;
	MergeRead read;
	void *inputs;
	TupleTableSlot **heads;
	binaryheap *heap; /* of input numbers */
	bool started;
};

/* The heap keeps its greatest element first, hence the reversed arguments. */
static int
compare_heads(Datum a, Datum b, void *arg)
{
	Merge *merge = arg;

	for (int i = 0; i < merge->nkeys; i++)
	{
		SortSupport key = &merge->keys[i];
		bool a_null;
		bool b_null;
		Datum a_value = slot_getattr(merge->heads[DatumGetInt32(a)], key->ssup_attno, &a_null);
		Datum b_value = slot_getattr(merge->heads[DatumGetInt32(b)], key->ssup_attno, &b_null);
		int result = ApplySortComparator(b_value, b_null, a_value, a_null, key);

		if (result != 0)
			return result;
	}
	return 0;
}

Merge *
merge_create(const Sort *order, int count, MergeRead read, void *inputs)
{
	Merge *merge = palloc0(sizeof(Merge));

	merge->nkeys = order->numCols;
	merge->keys = palloc0(sizeof(SortSupportData) * order->numCols);
	for (int i = 0; i < order->numCols; i++)
	{
		SortSupport key = &merge->keys[i];

		key->ssup_cxt = CurrentMemoryContext;
		key->ssup_collation = order->collations[i];
		key->ssup_nulls_first = order->nullsFirst[i];
		key->ssup_attno = order->sortColIdx[i];
		PrepareSortSupportFromOrderingOp(order->sortOperators[i], key);
	}
	merge->count = count;
	merge->read = read;
	merge->inputs = inputs;
	merge->heads = palloc(sizeof(TupleTableSlot *) * count);
	merge->heap = binaryheap_allocate(count, compare_heads, merge);
	return merge;
}

static bool
advance(Merge *merge, int input)
{
	merge->heads[input] = merge->read(merge->inputs, input);
	return !TupIsNull(merge->heads[input]);
}

TupleTableSlot *
merge_next(Merge *merge)
{
	binaryheap *heap = merge->heap;

	if (!merge->started)
	{
		for (int i = 0; i < merge->count; i++)
		{
			if (advance(merge, i))
				binaryheap_add_unordered(heap, Int32GetDatum(i));
		}
		binaryheap_build(heap);
		merge->started = true;
	}
	else if (!binaryheap_empty(heap))
	{
		Datum first = binaryheap_first(heap);

		if (advance(merge, DatumGetInt32(first)))
			binaryheap_replace_first(heap, first);
		else
			(void) binaryheap_remove_first(heap);
	}
	return binaryheap_empty(heap) ? NULL : merge->heads[DatumGetInt32(binaryheap_first(heap))];
}
