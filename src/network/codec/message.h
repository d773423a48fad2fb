/*
 * message.h
 *	  Strings and errors in the bodies of requests and replies.
 *
 * Bodies are in the server's encoding, so pq_sendstring() and its like, which
 * convert to the client's, must not be used on them.
 */
#ifndef COLOCATE_MESSAGE_H
#define COLOCATE_MESSAGE_H

#include "libpq/pqformat.h"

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
