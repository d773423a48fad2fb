/*
 * session_settings.c
 *	  All that a session has set, for code that runs on another node in its place.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"

#include "compat.h"
#include "compute/session_settings.h"
#include "remote/codec_object.h"
#include "remote/message.h"

/* By prefix.  These are about the connection, the transaction or the server's disks. */
static const char *const kept_back[] = {
	"application_name",		"client_",		 "default_tablespace",
	"default_transaction_", "exit_on_error", "idle_",
	"statement_timeout",	"tcp_",			 "temp_buffers",
	"temp_tablespaces",		"transaction_"};

static bool
travels(const struct config_generic *variable)
{
	/* A default counts too if it was just reset to, since the other side has the old value. */
	bool chosen = variable->source > PGC_S_ARGV || variable->stack != NULL;

	if (!chosen || variable->context < PGC_SUSET || (variable->flags & GUC_NO_RESET_ALL))
		return false;
	for (int i = 0; i < lengthof(kept_back); i++)
		if (strncmp(variable->name, kept_back[i], strlen(kept_back[i])) == 0 &&
			strchr(variable->name, '.') == NULL)
			return false;
	return true;
}

void
session_settings_write(StringInfo out)
{
	int count;
	struct config_generic **variables = all_settings(&count);

	for (int i = 0; i < count; i++)
	{
		if (!travels(variables[i]))
			continue;
		string_write(out, variables[i]->name);
		string_write(out, GetConfigOption(variables[i]->name, false, false));

		/* Anybody can set what this server has not defined, but the other may have. */
		pq_sendbyte(out, variables[i]->context);
	}
	string_write(out, NULL);
}

void
session_settings_read(StringInfo in)
{
	const char *name;

	while ((name = string_read(in)) != NULL)
	{
		const char *value = string_read(in);
		GucContext context = pq_getmsgbyte(in);
		const char *current = GetConfigOption(name, true, false);

		if (value == NULL || current == NULL || strcmp(value, current) != 0)
			(void) set_config_option(name, value, context, PGC_S_SESSION, GUC_ACTION_SAVE, true,
									 ERROR, false);
	}
}

void
session_roles_write(StringInfo out)
{
	object_write(out, AuthIdRelationId, GetSessionUserId());
	object_write(out, AuthIdRelationId, GetOuterUserId());
}

void
session_roles_read(StringInfo in)
{
	Oid session_user = object_read(in, AuthIdRelationId);
	Oid role = object_read(in, AuthIdRelationId);
	int security_context;
	Oid user;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(user, 0);
	SetSessionAuthorization(session_user, superuser_arg(session_user));
	if (role != session_user)
		(void) set_config_option("role", GetUserNameFromId(role, false), PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, ERROR, false);
	SetUserIdAndSecContext(user, security_context);
}
