/*
 * settings.c
 *	  Gives a link backend the settings of the session that it serves.
 *
 * A setting has a default, which RESET gives, and may have a value that was SET
 * over it.  Both travel, with the first request after they have changed.  Only
 * one kind of default stays behind: see is_servers_own().
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"

#include "network/codec/codec.h"
#include "network/protocol/protocol.h"
#include "network/settings/internal.h"

/* What the coordinator has.  For a setting that it has never mentioned, that is all zeroes. */
typedef struct WantedSetting
{
	bool is_fixed;
	bool exists;
	bool is_secret;
	bool own_default; /* of the session: from its role, its database or its connection */
	SentValue reset;  /* none for the built-in default */
	SentValue set;
	uint64 message; /* the number of the last that mentioned it */
} WantedSetting;

static uint64 applied_version;
static uint64 applied_message;
static uint64 last_message;
static bool applying;

/* Values */

void
sent_value_write(StringInfo out, const Variable *variable, const SettingState *state)
{
	bool checked;

	string_write(out, state != NULL ? raw_value_text(variable, state->value) : NULL);
	if (state == NULL)
		return;

	/* These two are the contexts of an ordinary user's SET and connection options. */
	checked = !is_placeholder(variable) ||
			  (state->context != PGC_USERSET && state->context != PGC_BACKEND);
	pq_sendbyte(out, checked);
	if (!checked)
		string_write(out, IsTransactionState() ? GetUserNameFromId(state->role, true) : NULL);
}

SentValue
sent_value_read(StringInfo in)
{
	SentValue value = {string_read(in)};

	if (value.text != NULL)
		value.checked = pq_getmsgbyte(in);
	if (value.text != NULL && !value.checked)
		value.role = string_read(in);
	return value;
}

static bool
is_unchecked(const SentValue *value)
{
	return value->text != NULL && !value->checked;
}

bool
sent_value_set(const char *name, const SentValue *value, GucSource source, GucAction action,
			   int elevel)
{
	GucContext context = value->configured ? PGC_SIGHUP : PGC_SUSET;
	Oid role = BOOTSTRAP_SUPERUSERID;

	/* A placeholder keeps both, and the check is made when its library is loaded. */
	if (is_unchecked(value))
	{
		context = PGC_USERSET;
		role = value->role != NULL ? get_role_oid(value->role, true) : InvalidOid;
	}
	return set_config_option_ext(name, value->text, context, source, role, action, true, elevel,
								 false) != 0;
}

/* The coordinator's side */

static void
write_setting(StringInfo out, const Setting *setting)
{
	const Variable *variable = setting->variable;
	bool has_default;
	bool is_set;

	string_write(out, setting->name);
	pq_sendbyte(out, setting->is_fixed);
	pq_sendbyte(out, variable != NULL);
	if (variable == NULL)
		return;

	/* The other server has an extension's default only if it has loaded the library. */
	has_default = setting->reset.source != PGC_S_DEFAULT ||
				  (variable->group == CUSTOM_OPTIONS && !is_placeholder(variable));
	is_set = setting->current.source > PGC_S_OVERRIDE ||
			 !raw_values_equal(variable, setting->current.value, setting->reset.value);

	pq_sendbyte(out, (variable->flags & GUC_SUPERUSER_ONLY) != 0);
	pq_sendbyte(out, setting->reset.source >= PGC_S_GLOBAL);
	sent_value_write(out, variable, has_default ? &setting->reset : NULL);
	sent_value_write(out, variable, is_set ? &setting->current : NULL);
}

void
settings_write(StringInfo out, uint64 since)
{
	ListCell *cell;

	foreach (cell, settings_list())
		if (((Setting *) lfirst(cell))->changed > since)
			write_setting(out, lfirst(cell));
	string_write(out, NULL);
}

/* The node's side */

static void
replace_string(const char **place, const char *value)
{
	if (*place != NULL)
		pfree(unconstify(char *, *place));
	*place = value != NULL ? MemoryContextStrdup(TopMemoryContext, value) : NULL;
}

static void
keep_value(SentValue *place, SentValue value)
{
	replace_string(&place->text, value.text);
	replace_string(&place->role, value.role);
	place->checked = value.checked;
}

void
settings_read(StringInfo in)
{
	const char *name;

	last_message++;
	while ((name = string_read(in)) != NULL)
	{
		Setting *setting = setting_named(name);
		WantedSetting *wanted;

		if (setting->wanted == NULL)
			setting->wanted = MemoryContextAllocZero(TopMemoryContext, sizeof(WantedSetting));
		wanted = setting->wanted;
		wanted->is_fixed = pq_getmsgbyte(in);
		wanted->exists = pq_getmsgbyte(in);
		wanted->is_secret = wanted->exists && pq_getmsgbyte(in);
		wanted->own_default = wanted->exists && pq_getmsgbyte(in);
		keep_value(&wanted->reset, wanted->exists ? sent_value_read(in) : (SentValue){0});
		wanted->reset.configured = !wanted->own_default;
		keep_value(&wanted->set, wanted->exists ? sent_value_read(in) : (SentValue){0});
		wanted->message = last_message;
	}
}

/*
 * Whether this server's configuration holds, unless the session has a value of
 * its own.  It does for what only a superuser can set, such as logging and
 * limits, and for the names of its disks.  Everything else, and whatever says
 * what a statement means, is the same wherever the session's work runs.
 */
static bool
is_servers_own(const Variable *variable)
{
	/* Then the configuration is out of sight, and the link role's settings are not the user's. */
	if (variable->reset_source >= PGC_S_GLOBAL)
		return false;
	if (variable->context == PGC_USERSET)
		return strcmp(variable->name, "temp_tablespaces") == 0 ||
			   strcmp(variable->name, "default_tablespace") == 0;
	return variable->group != CLIENT_CONN_STATEMENT && variable->group != COMPAT_OPTIONS_PREVIOUS;
}

/* Whether setting the value would change nothing.  The variable may be NULL. */
static bool
has_value(const Variable *variable, RawValue (*field)(const Variable *), const SentValue *value)
{
	return variable != NULL &&
		   strcmp(raw_value_text(variable, field(variable)), value->text ? value->text : "") == 0;
}

static void
set_default(const Setting *setting, const SentValue *value)
{
	if (is_unchecked(value) || !has_value(setting->variable, variable_reset, value))
		(void) sent_value_set(setting->name, value, PGC_S_OVERRIDE, GUC_ACTION_SET, DEBUG3);
}

/*
 * What the coordinator could not check may be refused here, as it would be there
 * if the library were loaded.  What lies beneath it then counts, so that is put
 * in place first.
 */
static bool
apply_setting(const Setting *setting, const WantedSetting *wanted, int elevel)
{
	const Variable *variable = setting->variable;
	bool defined = variable != NULL && !is_placeholder(variable);
	bool follows = !defined || !is_servers_own(variable);
	SentValue value = {0};

	if (defined && follows && (wanted->reset.text == NULL || !wanted->reset.checked))
		set_default(setting, &(SentValue){raw_value_text(variable, variable_boot(variable)), true});
	if (wanted->reset.text != NULL && (follows || wanted->own_default))
	{
		set_default(setting, &wanted->reset);
		value = wanted->reset;
	}
	if (wanted->set.text != NULL)
		value = wanted->set;

	/* A placeholder's value counts together with who has set it. */
	if (value.text != NULL && value.checked && (defined || wanted->set.text == NULL) &&
		has_value(variable, variable_current, &value))
		return true;
	if ((value.text == NULL || !value.checked) &&
		(variable == NULL || variable->source > PGC_S_OVERRIDE))
		(void) sent_value_set(setting->name, &(SentValue){0}, PGC_S_SESSION, GUC_ACTION_SET,
							  DEBUG3);
	if (value.text == NULL)
		return true;
	if (!value.checked || !defined)
	{
		(void) sent_value_set(setting->name, &value, PGC_S_SESSION, GUC_ACTION_SET, DEBUG3);
		return true;
	}
	return sent_value_set(setting->name, &value, PGC_S_SESSION, GUC_ACTION_SET, elevel);
}

/* To current_setting(), a placeholder that is not there differs from an empty one. */
static bool
is_strange_placeholder(const Variable *variable, const WantedSetting *wanted)
{
	return variable != NULL && is_placeholder(variable) &&
		   variable->reset_source != PGC_S_DEFAULT && wanted->reset.text == NULL;
}

static void
apply_changes(void)
{
	static const WantedSetting unmentioned;
	List *refused = NIL;
	ListCell *cell;

	foreach (cell, settings_list())
	{
		Setting *setting = lfirst(cell);
		const WantedSetting *wanted = setting->wanted != NULL ? setting->wanted : &unmentioned;

		if (setting->changed <= applied_version && wanted->message <= applied_message)
			continue;

		/* This server's value must be there for the library, should it be loaded here too. */
		if (wanted->is_fixed)
			continue;
		if (is_strange_placeholder(setting->variable, wanted))
		{
			placeholder_remove(setting->variable);
			setting->variable = NULL;
			settings_look_again();
		}
		if ((setting->variable != NULL || wanted->exists) &&
			!apply_setting(setting, wanted, DEBUG3))
			refused = lappend(refused, setting);
		if (wanted->is_secret)
			placeholder_hide(setting->name);
	}

	/* Some values are valid only once another setting has changed. */
	foreach (cell, refused)
		(void) apply_setting(lfirst(cell), ((Setting *) lfirst(cell))->wanted, ERROR);
}

void
settings_apply(void)
{
	if (settings_version() == applied_version && last_message == applied_message)
		return;

	applying = true;
	PG_TRY();
	{
		apply_changes();
	}
	PG_FINALLY();
	{
		applying = false;
	}
	PG_END_TRY();

	/*
	 * These are set only now.  An error above rolls back what has been set, and the next request
	 * must then apply all of it again.
	 */
	applied_version = settings_version();
	applied_message = last_message;
}

/*
 * Settings that name objects
 *
 * The object may be on the coordinator alone, or out of the present user's
 * sight, and that must not fail work which never uses it.  So a link backend
 * takes the name on trust, and PostgreSQL looks it up when it is needed.  The
 * backend's parallel workers would check it again as they start.
 */

static GucStringCheckHook next_check_access_method;
static GucStringCheckHook next_check_text_search;
static GucStringCheckHook next_check_tablespace;
static GucStringCheckHook next_check_temp_tablespaces;

static bool
is_checked_elsewhere(void)
{
	return applying || InitializingParallelWorker;
}

static bool
check_access_method(char **value, void **extra, GucSource source)
{
	return is_checked_elsewhere() || next_check_access_method(value, extra, source);
}

static bool
check_text_search(char **value, void **extra, GucSource source)
{
	return is_checked_elsewhere() || next_check_text_search(value, extra, source);
}

/* A tablespace that is missing is passed over, also one that a function or a job names. */
static bool
check_tablespace(char **value, void **extra, GucSource source)
{
	return is_checked_elsewhere() || is_link_backend() ||
		   next_check_tablespace(value, extra, source);
}

/* This check also lists the usable ones.  It forgives a value from a configuration file. */
static bool
check_tablespace_list(char **value, void **extra, GucSource source)
{
	return next_check_temp_tablespaces(
		value, extra, is_checked_elsewhere() || is_link_backend() ? PGC_S_FILE : source);
}

void
settings_init(void)
{
	next_check_access_method =
		variable_replace_check("default_table_access_method", check_access_method);
	next_check_text_search =
		variable_replace_check("default_text_search_config", check_text_search);
	next_check_tablespace = variable_replace_check("default_tablespace", check_tablespace);
	next_check_temp_tablespaces = variable_replace_check("temp_tablespaces", check_tablespace_list);
}
