/*
 * codec.h
 *	  Values and rows in a form that means the same on every node.
 *
 * Nodes share a major version and a data layout, so most values travel as
 * they are stored.  Those that hold an OID (enums, composites, records, reg*
 * types, arrays and ranges of such) are taken apart.  No form depends on a
 * setting.
 */
#ifndef COLOCATE_CODEC_H
#define COLOCATE_CODEC_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"

#include "network/codec/codec_object.h"

/* Whether the stored bytes of a type's values are valid on another node. */
extern bool type_is_portable(Oid type);

extern void value_write(StringInfo out, Oid type, Datum value, bool isnull);
extern Datum value_read(StringInfo in, Oid type, bool *isnull);

typedef struct RowCodec RowCodec;

/* Dropped columns travel as NULL. */
extern RowCodec *row_codec_create(TupleDesc desc);
extern void row_write(RowCodec *codec, StringInfo out, TupleTableSlot *slot);

/* Fills a slot of any kind as a virtual row, valid while "in" is and until the next read. */
extern void row_read(RowCodec *codec, StringInfo in, TupleTableSlot *slot);

#endif
