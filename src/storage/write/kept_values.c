/*
 * kept_values.c
 *	  The large values that an update leaves as they are.
 *
 * The heap stores such a value again unless the new row has the old one's TOAST pointer.  A row
 * that has crossed the network has lost that, so each replica takes it from its own old row.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"

#include "storage/write/internal.h"

static bool
is_same_value(struct varlena *value, struct varlena *stored)
{
	struct varlena *whole;
	bool same;

	if (!VARATT_IS_EXTERNAL_ONDISK(stored))
		return false;
	if (VARATT_IS_EXTERNAL(value))
		return VARATT_IS_EXTERNAL_ONDISK(value) &&
			   memcmp(value, stored, VARSIZE_EXTERNAL(stored)) == 0;
	if (VARSIZE_ANY_EXHDR(value) != toast_datum_size(PointerGetDatum(stored)))
		return false;

	/* The header tells whether the bytes are compressed. */
	whole = detoast_external_attr(stored);
	same =
		VARSIZE_ANY(value) == VARSIZE_ANY(whole) && memcmp(value, whole, VARSIZE_ANY(whole)) == 0;
	pfree(whole);
	return same;
}

Bitmapset *
kept_values_find(TupleTableSlot *row, TupleTableSlot *old)
{
	Bitmapset *kept = NULL;

	if (!HeapTupleHasExternal(ExecFetchSlotHeapTuple(old, false, NULL)))
		return NULL;
	slot_getallattrs(old);
	slot_getallattrs(row);
	for (int i = 0; i < old->tts_tupleDescriptor->natts; i++)
		if (TupleDescAttr(old->tts_tupleDescriptor, i)->attlen == -1 && !old->tts_isnull[i] &&
			!row->tts_isnull[i] &&
			is_same_value((struct varlena *) DatumGetPointer(row->tts_values[i]),
						  (struct varlena *) DatumGetPointer(old->tts_values[i])))
			kept = bms_add_member(kept, i);
	return kept;
}

void
kept_values_take(TupleTableSlot *row, TupleTableSlot *old, const Bitmapset *kept)
{
	TupleDesc desc = row->tts_tupleDescriptor;
	Datum *values;
	bool *nulls;

	if (kept == NULL)
		return;
	values = palloc(desc->natts * sizeof(Datum));
	nulls = palloc(desc->natts * sizeof(bool));
	slot_getallattrs(row);
	slot_getallattrs(old);
	for (int i = 0; i < desc->natts; i++)
	{
		const TupleTableSlot *source = bms_is_member(i, kept) ? old : row;

		values[i] = source->tts_values[i];
		nulls[i] = source->tts_isnull[i];
	}
	ExecForceStoreHeapTuple(heap_form_tuple(desc, values, nulls), row, false);
	ExecMaterializeSlot(row);
}
