/*
 * codec.c
 *	  Writes and reads values and rows.
 *
 * Nothing is padded, so encoded values can be cut out of one message and put
 * into another.  The reader copies those that it finds misaligned.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/multirangetypes.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/util/compat.h"
#include "network/codec/codec.h"

typedef enum FormKind
{
	FORM_STORED,
	FORM_OBJECT,
	FORM_ACLITEM,
	FORM_COMPOSITE,
	FORM_ARRAY,
	FORM_RANGE,
	FORM_MULTIRANGE
} FormKind;

/* How the values of a type travel. */
typedef struct Form
{
	FormKind kind;
	Oid type;	 /* with domains resolved */
	Oid classid; /* the catalog that a FORM_OBJECT points into */
	int16 length;
	bool by_value;
	char align;
} Form;

struct RowCodec
{
	int ncolumns;
	Form *forms; /* a dropped column has no type */
	MemoryContext row_context;
};

static void datum_write(StringInfo out, const Form *form, Datum value);
static Datum datum_read(StringInfo in, const Form *form);

static Oid
catalog_named_by(Oid type)
{
	switch (type)
	{
		case ANYENUMOID:
			return EnumRelationId;
		case REGCLASSOID:
			return RelationRelationId;
		case REGCOLLATIONOID:
			return CollationRelationId;
		case REGCONFIGOID:
			return TSConfigRelationId;
		case REGDICTIONARYOID:
			return TSDictionaryRelationId;
		case REGNAMESPACEOID:
			return NamespaceRelationId;
		case REGOPEROID:
		case REGOPERATOROID:
			return OperatorRelationId;
		case REGPROCOID:
		case REGPROCEDUREOID:
			return ProcedureRelationId;
		case REGROLEOID:
			return AuthIdRelationId;
		case REGTYPEOID:
			return TypeRelationId;
		default:
			return InvalidOid;
	}
}

/* Arrays and ranges begin with a type's OID, which only built-in types share between nodes. */
static FormKind
form_kind(Form_pg_type type)
{
	bool built_in = IsPinnedObject(TypeRelationId, type->oid);

	if (type->oid == ACLITEMOID)
		return FORM_ACLITEM;
	if (type->typtype == TYPTYPE_COMPOSITE || type->oid == RECORDOID)
		return FORM_COMPOSITE;
	if (type->oid == ANYARRAYOID || type->oid == ANYCOMPATIBLEARRAYOID)
		return FORM_ARRAY;
	if (IsTrueArrayType(type))
		return built_in && type_is_portable(type->typelem) ? FORM_STORED : FORM_ARRAY;
	if (type->typtype == TYPTYPE_RANGE && !built_in)
		return FORM_RANGE;
	if (type->typtype == TYPTYPE_MULTIRANGE && !built_in)
		return FORM_MULTIRANGE;
	return FORM_STORED;
}

static Form
form_of(Oid typid)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(typid));
	Form_pg_type type;
	Form form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", typid);
	type = (Form_pg_type) GETSTRUCT(tuple);

	if (type->typtype == TYPTYPE_DOMAIN)
		form = form_of(type->typbasetype);
	else
	{
		form.type = typid;
		form.classid = type->typtype == TYPTYPE_ENUM ? EnumRelationId : catalog_named_by(typid);
		form.kind = OidIsValid(form.classid) ? FORM_OBJECT : form_kind(type);
		form.length = type->typlen;
		form.by_value = type->typbyval;
		form.align = type->typalign;
	}
	ReleaseSysCache(tuple);
	return form;
}

bool
type_is_portable(Oid type)
{
	return type != INTERNALOID && form_of(type).kind == FORM_STORED;
}

static void
stored_write(StringInfo out, const Form *form, Datum value)
{
	char *bytes = DatumGetPointer(value);

	if (form->by_value)
	{
		Datum stored;

		if (unlikely(form->type == INTERNALOID))
			elog(ERROR, "cannot send a value of type internal to another node");
		store_att_byval(&stored, value, form->length);
		appendBinaryStringInfoNT(out, (char *) &stored, form->length);
	}
	else if (form->length > 0)
		appendBinaryStringInfoNT(out, bytes, form->length);
	else if (form->length == -2)
		appendBinaryStringInfoNT(out, bytes, strlen(bytes) + 1);
	else if (VARATT_IS_EXTERNAL(bytes))
	{
		struct varlena *whole = detoast_external_attr((struct varlena *) bytes);

		appendBinaryStringInfoNT(out, (char *) whole, VARSIZE_ANY(whole));
		pfree(whole);
	}
	else
		appendBinaryStringInfoNT(out, bytes, VARSIZE_ANY(bytes));
}

static Datum
stored_read(StringInfo in, const Form *form)
{
	const char *bytes = in->data + in->cursor;
	int length = form->length;

	if (form->by_value)
	{
		Datum stored;

		pq_copymsgbytes(in, (char *) &stored, length);
		return fetch_att(&stored, true, length);
	}

	if (length == -2)
		return CStringGetDatum(pq_getmsgrawstring(in));
	if (length == -1)
	{
		varattrib_4b header;

		if (in->cursor < in->len && VARATT_IS_SHORT(bytes))
			return PointerGetDatum(pq_getmsgbytes(in, VARSIZE_SHORT(bytes)));
		pq_copymsgbytes(in, (char *) &header, VARHDRSZ);
		in->cursor -= VARHDRSZ;
		length = VARSIZE(&header);
	}

	bytes = pq_getmsgbytes(in, length);
	if (att_align_nominal((uintptr_t) bytes, form->align) != (uintptr_t) bytes)
		bytes = memcpy(palloc(length), bytes, length);
	return PointerGetDatum(bytes);
}

static void
nullable_write(StringInfo out, const Form *form, Datum value, bool isnull)
{
	pq_sendbyte(out, isnull);
	if (!isnull)
		datum_write(out, form, value);
}

static Datum
nullable_read(StringInfo in, const Form *form, bool *isnull)
{
	*isnull = pq_getmsgbyte(in);
	return *isnull ? (Datum) 0 : datum_read(in, form);
}

/* An anonymous record's columns are known only to the backend that made it. */
static void
record_columns_write(StringInfo out, TupleDesc desc)
{
	int count = 0;

	for (int i = 0; i < desc->natts; i++)
		count += !TupleDescAttr(desc, i)->attisdropped;
	pq_sendint16(out, count);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (column->attisdropped)
			continue;
		appendBinaryStringInfo(out, NameStr(column->attname), strlen(NameStr(column->attname)) + 1);
		object_write(out, TypeRelationId, column->atttypid);
		pq_sendint32(out, column->atttypmod);
		object_write(out, CollationRelationId, column->attcollation);
	}
}

static TupleDesc
record_columns_read(StringInfo in)
{
	TupleDesc desc = CreateTemplateTupleDesc(pq_getmsgint(in, 2));

	for (int attnum = 1; attnum <= desc->natts; attnum++)
	{
		const char *name = pq_getmsgrawstring(in);
		Oid type = object_read(in, TypeRelationId);

		TupleDescInitEntry(desc, attnum, name, type, pq_getmsgint(in, 4), 0);
		TupleDescInitEntryCollation(desc, attnum, object_read(in, CollationRelationId));
	}
	return BlessTupleDesc(desc);
}

/* Dropped fields are left out, as a node that got the type later has none. */
static void
composite_write(StringInfo out, const Form *form, Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Oid type = HeapTupleHeaderGetTypeId(header);
	TupleDesc desc = lookup_rowtype_tupdesc(type, HeapTupleHeaderGetTypMod(header));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));

	if (form->type == RECORDOID)
	{
		object_write(out, TypeRelationId, type);
		if (type == RECORDOID)
			record_columns_write(out, desc);
	}

	heap_deform_tuple(&tuple, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			value_write(out, TupleDescAttr(desc, i)->atttypid, values[i], nulls[i]);
	ReleaseTupleDesc(desc);
}

static Datum
composite_read(StringInfo in, const Form *form)
{
	Oid type = form->type == RECORDOID ? object_read(in, TypeRelationId) : form->type;
	TupleDesc desc = type == RECORDOID ? record_columns_read(in) : lookup_rowtype_tupdesc(type, -1);
	Datum *values = palloc0(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	HeapTuple tuple;

	for (int i = 0; i < desc->natts; i++)
	{
		nulls[i] = true;
		if (!TupleDescAttr(desc, i)->attisdropped)
			values[i] = value_read(in, TupleDescAttr(desc, i)->atttypid, &nulls[i]);
	}
	tuple = heap_form_tuple(desc, values, nulls);
	ReleaseTupleDesc(desc);
	return HeapTupleGetDatum(tuple);
}

static void
array_write(StringInfo out, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Form element = form_of(ARR_ELEMTYPE(array));
	Datum *values;
	bool *nulls;
	int count;

	object_write(out, TypeRelationId, ARR_ELEMTYPE(array));
	pq_sendbyte(out, ARR_NDIM(array));
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		pq_sendint32(out, ARR_DIMS(array)[i]);
		pq_sendint32(out, ARR_LBOUND(array)[i]);
	}

	deconstruct_array(array, ARR_ELEMTYPE(array), element.length, element.by_value, element.align,
					  &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		nullable_write(out, &element, values[i], nulls[i]);
}

static Datum
array_read(StringInfo in)
{
	Oid element_type = object_read(in, TypeRelationId);
	Form element = form_of(element_type);
	int ndims = pq_getmsgbyte(in);
	int dims[MAXDIM];
	int lower_bounds[MAXDIM];
	Datum *values;
	bool *nulls;
	int count;

	if (ndims > MAXDIM)
		elog(ERROR, "invalid number of array dimensions: %d", ndims);
	for (int i = 0; i < ndims; i++)
	{
		dims[i] = pq_getmsgint(in, 4);
		lower_bounds[i] = pq_getmsgint(in, 4);
	}

	count = ArrayGetNItems(ndims, dims);
	values = palloc(count * sizeof(Datum));
	nulls = palloc(count * sizeof(bool));
	for (int i = 0; i < count; i++)
		values[i] = nullable_read(in, &element, &nulls[i]);
	return PointerGetDatum(construct_md_array(values, nulls, ndims, dims, lower_bounds,
											  element_type, element.length, element.by_value,
											  element.align));
}

static void
range_write(StringInfo out, TypeCacheEntry *type, const RangeType *range)
{
	RangeBound bounds[2];
	bool empty;

	range_deserialize(type, range, &bounds[0], &bounds[1], &empty);
	pq_sendbyte(out, empty);
	for (int i = 0; i < 2; i++)
	{
		pq_sendbyte(out, bounds[i].inclusive);
		value_write(out, type->rngelemtype->type_id, bounds[i].val, empty || bounds[i].infinite);
	}
}

static RangeType *
range_read(StringInfo in, TypeCacheEntry *type)
{
	RangeBound bounds[2];
	bool empty = pq_getmsgbyte(in);

	for (int i = 0; i < 2; i++)
	{
		bounds[i].lower = i == 0;
		bounds[i].inclusive = pq_getmsgbyte(in);
		bounds[i].val = value_read(in, type->rngelemtype->type_id, &bounds[i].infinite);
	}
	return range_from_bounds(type, &bounds[0], &bounds[1], empty);
}

static void
multirange_write(StringInfo out, const Form *form, Datum value)
{
	TypeCacheEntry *range_type = lookup_type_cache(form->type, TYPECACHE_MULTIRANGE_INFO)->rngtype;
	RangeType **ranges;
	int32 count;

	multirange_deserialize(range_type, DatumGetMultirangeTypeP(value), &count, &ranges);
	pq_sendint32(out, count);
	for (int i = 0; i < count; i++)
		range_write(out, range_type, ranges[i]);
}

static Datum
multirange_read(StringInfo in, const Form *form)
{
	TypeCacheEntry *range_type = lookup_type_cache(form->type, TYPECACHE_MULTIRANGE_INFO)->rngtype;
	int count = pq_getmsgint(in, 4);
	RangeType **ranges = palloc(count * sizeof(RangeType *));

	for (int i = 0; i < count; i++)
		ranges[i] = range_read(in, range_type);
	return PointerGetDatum(make_multirange(form->type, range_type, count, ranges));
}

static void
aclitem_write(StringInfo out, const AclItem *item)
{
	object_write(out, AuthIdRelationId, item->ai_grantee);
	object_write(out, AuthIdRelationId, item->ai_grantor);
	pq_sendint64(out, item->ai_privs);
}

static Datum
aclitem_read(StringInfo in)
{
	AclItem *item = palloc0(sizeof(AclItem));

	item->ai_grantee = object_read(in, AuthIdRelationId);
	item->ai_grantor = object_read(in, AuthIdRelationId);
	item->ai_privs = pq_getmsgint64(in);
	return PointerGetDatum(item);
}

static void
datum_write(StringInfo out, const Form *form, Datum value)
{
	switch (form->kind)
	{
		case FORM_STORED:
			stored_write(out, form, value);
			break;
		case FORM_OBJECT:
			object_write(out, form->classid, DatumGetObjectId(value));
			break;
		case FORM_ACLITEM:
			aclitem_write(out, DatumGetAclItemP(value));
			break;
		case FORM_COMPOSITE:
			check_stack_depth();
			composite_write(out, form, value);
			break;
		case FORM_ARRAY:
			array_write(out, value);
			break;
		case FORM_RANGE:
			range_write(out, lookup_type_cache(form->type, TYPECACHE_RANGE_INFO),
						DatumGetRangeTypeP(value));
			break;
		case FORM_MULTIRANGE:
			multirange_write(out, form, value);
			break;
	}
}

static Datum
datum_read(StringInfo in, const Form *form)
{
	switch (form->kind)
	{
		case FORM_STORED:
			return stored_read(in, form);
		case FORM_OBJECT:
			return ObjectIdGetDatum(object_read(in, form->classid));
		case FORM_ACLITEM:
			return aclitem_read(in);
		case FORM_COMPOSITE:
			check_stack_depth();
			return composite_read(in, form);
		case FORM_ARRAY:
			return array_read(in);
		case FORM_RANGE:
			return PointerGetDatum(
				range_read(in, lookup_type_cache(form->type, TYPECACHE_RANGE_INFO)));
		case FORM_MULTIRANGE:
			return multirange_read(in, form);
	}
	pg_unreachable();
}

void
value_write(StringInfo out, Oid type, Datum value, bool isnull)
{
	Form form = form_of(type);

	nullable_write(out, &form, value, isnull);
}

Datum
value_read(StringInfo in, Oid type, bool *isnull)
{
	Form form = form_of(type);
	int start = in->cursor;
	Datum value = nullable_read(in, &form, isnull);
	char *bytes = DatumGetPointer(value);

	/* Callers keep single values, so these must not point into the message. */
	if (!*isnull && !form.by_value && bytes == in->data + start + 1)
	{
		int length = in->cursor - start - 1;

		value = PointerGetDatum(memcpy(palloc(length), bytes, length));
	}
	return value;
}

RowCodec *
row_codec_create(TupleDesc desc)
{
	RowCodec *codec = palloc(sizeof(RowCodec));

	codec->ncolumns = desc->natts;
	codec->forms = palloc0(desc->natts * sizeof(Form));
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			codec->forms[i] = form_of(TupleDescAttr(desc, i)->atttypid);
	codec->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "colocate row", ALLOCSET_START_SMALL_SIZES);
	return codec;
}

/* Taking a value apart leaves garbage, which a long stream of rows must not pile up. */
static void
column_write_in_scratch(StringInfo out, const Form *form, Datum value)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate value", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	datum_write(out, form, value);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* A row is a bitmap of its columns that are not NULL, then their values. */
void
row_write(RowCodec *codec, StringInfo out, TupleTableSlot *slot)
{
	int bitmap = out->len;
	int bitmap_length = BITMAPLEN(codec->ncolumns);

	slot_getsomeattrs(slot, codec->ncolumns);
	enlargeStringInfo(out, bitmap_length);
	memset(out->data + bitmap, 0, bitmap_length);
	out->len += bitmap_length;

	for (int i = 0; i < codec->ncolumns; i++)
	{
		const Form *form = &codec->forms[i];

		if (slot->tts_isnull[i] || !OidIsValid(form->type))
			continue;
		out->data[bitmap + i / 8] |= 1 << (i % 8);
		if (form->kind == FORM_STORED)
			stored_write(out, form, slot->tts_values[i]);
		else
			column_write_in_scratch(out, form, slot->tts_values[i]);
	}
}

void
row_read(RowCodec *codec, StringInfo in, TupleTableSlot *slot)
{
	const char *bitmap = pq_getmsgbytes(in, BITMAPLEN(codec->ncolumns));
	MemoryContext caller;

	Assert(slot->tts_tupleDescriptor->natts == codec->ncolumns);
	ExecClearTuple(slot);
	MemoryContextReset(codec->row_context);
	caller = MemoryContextSwitchTo(codec->row_context);
	for (int i = 0; i < codec->ncolumns; i++)
	{
		bool isnull = (bitmap[i / 8] & (1 << (i % 8))) == 0;

		slot->tts_isnull[i] = isnull;
		slot->tts_values[i] = isnull ? (Datum) 0 : datum_read(in, &codec->forms[i]);
	}
	MemoryContextSwitchTo(caller);
	ExecStoreVirtualTuple(slot);
}
