/*
 * digest.c
 *	  Sums up a leaf's rows, so that replicas can be compared without sending them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"

FmgrInfo *
digest_outputs(TupleDesc desc)
{
	FmgrInfo *outputs = palloc0(desc->natts * sizeof(FmgrInfo));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		Oid output;
		bool varlena;

		if (column->attisdropped || type_is_portable(column->atttypid))
			continue;
		getTypeOutputInfo(column->atttypid, &output, &varlena);
		fmgr_info(output, &outputs[i]);
	}
	return outputs;
}

static uint64
hash_value(Form_pg_attribute column, FmgrInfo *output, Datum value, uint64 seed)
{
	const char *bytes = DatumGetPointer(value);
	int length = column->attlen;

	if (OidIsValid(output->fn_oid))
	{
		bytes = OutputFunctionCall(output, value);
		length = strlen(bytes);
	}
	else if (column->attbyval)
	{
		store_att_byval(&value, value, length);
		bytes = (const char *) &value;
	}
	else if (length == -1)
	{
		struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);

		bytes = VARDATA_ANY(plain);
		length = VARSIZE_ANY_EXHDR(plain);
	}
	return hash_bytes_extended((const unsigned char *) bytes, length, seed);
}

void
digest_add(Digest *digest, FmgrInfo *outputs, TupleTableSlot *slot)
{
	uint64 hash = 0;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		Form_pg_attribute column = TupleDescAttr(slot->tts_tupleDescriptor, i);

		if (column->attisdropped)
			continue;
		hash = slot->tts_isnull[i] ? hash_bytes_uint32_extended(i, ~hash)
								   : hash_value(column, &outputs[i], slot->tts_values[i], hash);
	}
	digest->rows++;
	digest->sum += hash;
}

Digest
leaf_digest(Oid leaf, Snapshot snapshot)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate digest", ALLOCSET_DEFAULT_SIZES);
	Relation rel = table_open(leaf, AccessShareLock);
	FmgrInfo *outputs = digest_outputs(RelationGetDescr(rel));
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	Digest digest = {.taken = true};

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		digest_add(&digest, outputs, slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(rel, NoLock);
	MemoryContextDelete(scratch);
	return digest;
}
