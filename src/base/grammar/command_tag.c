/*
 * command_tag.c
 *	  Tells the client CREATE ZONE, and not CALL, when such a statement completes.
 *
 * An extension cannot add to PostgreSQL's tags, but it can replace the methods
 * that send messages.  Ours are in place only from the end of the statement to
 * the message that completes it or reports its failure.
 */
#include "postgres.h"

#include "libpq/libpq.h"
#include "tcop/tcopprot.h"

#include "base/grammar/internal.h"

#define MESSAGE_COMPLETE 'C'
#define MESSAGE_ERROR 'E'
#define MESSAGE_READY 'Z'

static const PQcommMethods *usual_methods;
static PQcommMethods tagging_methods;
static const char *pending_tag;

static int
put_message(char type, const char *body, size_t length)
{
	if (type == MESSAGE_COMPLETE || type == MESSAGE_ERROR || type == MESSAGE_READY)
		PqCommMethods = usual_methods;
	if (type == MESSAGE_COMPLETE)
		return usual_methods->putmessage(type, pending_tag, strlen(pending_tag) + 1);
	return usual_methods->putmessage(type, body, length);
}

void
command_tag_utility(UtilityCall *call)
{
	const char *tag = call->context == PROCESS_UTILITY_TOPLEVEL
						  ? zone_statement_tag(call->statement->utilityStmt)
						  : NULL;

	utility_call_continue(call);

	if (tag && whereToSendOutput == DestRemote && PqCommMethods != &tagging_methods)
	{
		pending_tag = tag;
		usual_methods = PqCommMethods;
		tagging_methods = *usual_methods;
		tagging_methods.putmessage = put_message;
		PqCommMethods = &tagging_methods;
	}
}
