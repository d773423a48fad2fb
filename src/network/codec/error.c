/*
 * error.c
 *	  Carries an error to another node, to be raised there as if it were local.
 */
#include "postgres.h"

#include "network/codec/codec.h"

static const size_t text_fields[] = {
	offsetof(ErrorData, message),		offsetof(ErrorData, detail),
	offsetof(ErrorData, detail_log),	offsetof(ErrorData, hint),
	offsetof(ErrorData, context),		offsetof(ErrorData, schema_name),
	offsetof(ErrorData, table_name),	offsetof(ErrorData, column_name),
	offsetof(ErrorData, datatype_name), offsetof(ErrorData, constraint_name),
	offsetof(ErrorData, internalquery)};

#define text_field(error, i) (*(const char **) ((char *) (error) + text_fields[i]))

uint64 error_rank;

void
error_write(StringInfo out, const ErrorData *error)
{
	pq_sendint64(out, error_rank);
	error_rank = 0;
	pq_sendint32(out, error->sqlerrcode);
	pq_sendint32(out, error->internalpos);
	for (int i = 0; i < lengthof(text_fields); i++)
		string_write(out, text_field(error, i));
}

void
error_raise(StringInfo in)
{
	ErrorData error = {
		.elevel = ERROR, .filename = __FILE__, .lineno = __LINE__, .funcname = __func__};

	error_rank = pq_getmsgint64(in);
	error.sqlerrcode = pq_getmsgint(in, 4);
	error.internalpos = pq_getmsgint(in, 4);
	for (int i = 0; i < lengthof(text_fields); i++)
		text_field(&error, i) = string_read(in);
	ThrowErrorData(&error);
}
