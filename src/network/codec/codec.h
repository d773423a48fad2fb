/*
 * codec.h
 *	  Values, rows, objects and errors in a form that every node can read.
 *
 * The same object has another OID on each node.  So codec_object.c sends an object by its name,
 * and codec.c uses that for every OID that it finds inside a value.
 */
#ifndef COLOCATE_CODEC_H
#define COLOCATE_CODEC_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"

/* --- codec_object.c: Names catalog objects in a way that another node can resolve. */

/* A type, function, operator, collation, relation, role or the like, by name if not built in. */
extern void object_write(StringInfo out, Oid classid, Oid objid);
extern Oid object_read(StringInfo in, Oid classid);

/* --- codec.c
 * Values and rows in a form that means the same on every node.
 *
 * Nodes share a major version and an ABI, so most values travel as
 * they are stored.  Those that hold an OID (enums, composites, records, reg*
 * types, arrays and ranges of such) are taken apart.  No form depends on a
 * setting.
 */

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

/* --- error.c
 * Strings and errors in the bodies of requests and replies.
 *
 * Bodies are in the server's encoding, so pq_sendstring() and its like, which
 * convert to the client's, must not be used on them.
 */

/* The string may be NULL. */
static inline void
string_write(StringInfo out, const char *string)
{
	pq_sendbyte(out, string != NULL);
	if (string != NULL)
		appendBinaryStringInfo(out, string, strlen(string) + 1);
}

/* The result points into the message. */
static inline const char *
string_read(StringInfo in)
{
	return pq_getmsgbyte(in) ? pq_getmsgrawstring(in) : NULL;
}

/* Frees a reply at once, for the sake of long statements. */
static inline void
destroy_string(StringInfo string)
{
	pfree(string->data);
	pfree(string);
}

/*
 * Where the work in hand stands in its statement's input, or 0.  An error takes
 * it along, so that the first of several nodes' errors can be told.
 */
extern uint64 error_rank;

extern void error_write(StringInfo out, const ErrorData *error);
extern void error_raise(StringInfo in);

#endif
