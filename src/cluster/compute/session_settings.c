/*
 * session_settings.c
 *	  What a job needs of the session beyond a request's settings, and what it changes there.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"

#include "cluster/compute/internal.h"
#include "network/codec/codec.h"
#include "network/settings/settings.h"

/*
 * In place of a GucAction.  A custom setting whose value has been undone stays defined, with an
 * empty value, so the session must get to know its name too.
 */
#define ACTION_DECLARE 0xFF

/* PostgreSQL keeps the value from before on a stack, with the way in which it was replaced. */
static bool
was_set_since(const Variable *variable, int nest_level)
{
	return variable != NULL && variable->stack != NULL && variable->stack->nest_level >= nest_level;
}

static void
write_change(StringInfo out, const Variable *variable, int action, const SettingState *state)
{
	string_write(out, variable->name);
	pq_sendbyte(out, action);
	pq_sendbyte(out, (variable->flags & GUC_SUPERUSER_ONLY) != 0);
	sent_value_write(out, variable, state);
}

static void
write_current(StringInfo out, const Variable *variable, GucAction action)
{
	SettingState state = {variable_current(variable), variable->source, variable->scontext,
						  variable->srole};

	write_change(out, variable, action, variable->source > PGC_S_OVERRIDE ? &state : NULL);
}

void
changed_settings_lend(StringInfo out, int nest_level)
{
	ListCell *cell;

	foreach (cell, settings_list())
	{
		const Variable *variable = ((Setting *) lfirst(cell))->variable;

		if (was_set_since(variable, nest_level) && is_watched(variable))
			write_current(out, variable, GUC_ACTION_SAVE);
	}
	string_write(out, NULL);
}

void
changed_settings_return(StringInfo out, int nest_level)
{
	ListCell *cell;

	foreach (cell, settings_list())
	{
		const Setting *setting = lfirst(cell);
		const Variable *variable = setting->variable;

		if (was_set_since(variable, nest_level))
		{
			const GucStack *stack = variable->stack;

			if (stack->state == GUC_SET_LOCAL)
				write_change(out, variable, GUC_ACTION_SET,
							 &(SettingState){stack->masked.val, PGC_S_SESSION,
											 stack->masked_scontext, stack->masked_srole});
			if (stack->state != GUC_SAVE)
				write_current(out, variable,
							  stack->state == GUC_SET ? GUC_ACTION_SET : GUC_ACTION_LOCAL);
		}
		else if (variable != NULL && is_placeholder(variable) && setting->wanted == NULL)
			write_change(out, variable, ACTION_DECLARE, NULL);
	}
	string_write(out, NULL);
}

void
changed_settings_read(StringInfo in)
{
	const char *name;

	while ((name = string_read(in)) != NULL)
	{
		int action = pq_getmsgbyte(in);
		bool is_secret = pq_getmsgbyte(in);
		SentValue value = sent_value_read(in);

		if (action != ACTION_DECLARE)
			(void) sent_value_set(name, &value, PGC_S_SESSION, action, ERROR);
		else if (GetConfigOption(name, true, false) == NULL)
			(void) sent_value_set(name, &value, PGC_S_SESSION, GUC_ACTION_LOCAL, DEBUG3);
		if (is_secret)
			placeholder_hide(name);
	}
}

void
session_roles_write(StringInfo out)
{
	object_write(out, AuthIdRelationId, GetSessionUserId());
	object_write(out, AuthIdRelationId, GetOuterUserId());
}

/*
 * SetSessionAuthorization() and the setting "role" both refuse a security context, so that is
 * lifted meanwhile.
 */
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
