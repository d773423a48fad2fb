/*
 * settings.c
 *	  The settings that a node takes from the session that it serves.
 *
 * PostgreSQL does not announce changes, so the variables are compared with
 * copies of them.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/memutils.h"

#include "compat.h"
#include "remote/message.h"
#include "remote/settings.h"

/* Those that change what a fragment or DDL computes, or what it may consume. */
static const char *const names[] = {
	"array_nulls",
	"backslash_quote",
	"bytea_output",
	"check_function_bodies",
	"DateStyle",
	"default_table_access_method",
	"default_text_search_config",
	"default_toast_compression",
	"extra_float_digits",
	"gin_fuzzy_search_limit",
	"hash_mem_multiplier",
	"IntervalStyle",
	"jit",
	"lc_monetary",
	"lc_numeric",
	"lc_time",
	"lock_timeout",
	"maintenance_work_mem",
	"max_parallel_maintenance_workers",
	"quote_all_identifiers",
	"row_security",
	"search_path",
	"session_replication_role",
	"standard_conforming_strings",
	"synchronous_commit",
	"TimeZone",
	"timezone_abbreviations",
	"transform_null_equals",
	"work_mem",
	"xmlbinary",
	"xmloption",
};

typedef struct Setting
{
	struct config_generic *variable;
	double number; /* the last value seen, unless it is a string */
	char *string;
	char *wanted; /* the coordinator's value */
} Setting;

static Setting settings[lengthof(names)];
static uint64 version;
static uint64 applied_version;

static void
replace_string(char **place, const char *value)
{
	char *copy = MemoryContextStrdup(TopMemoryContext, value);

	if (*place != NULL)
		pfree(*place);
	*place = copy;
}

static struct config_generic *
find_setting(const char *name)
{
	int count;
	struct config_generic **variables = all_settings(&count);

	for (int i = 0; i < count; i++)
		if (strcmp(variables[i]->name, name) == 0)
			return variables[i];
	elog(ERROR, "there is no setting \"%s\"", name);
}

static double
numeric_value(struct config_generic *variable)
{
	switch (variable->vartype)
	{
		case PGC_BOOL:
			return *((struct config_bool *) variable)->variable;
		case PGC_INT:
			return *((struct config_int *) variable)->variable;
		case PGC_ENUM:
			return *((struct config_enum *) variable)->variable;
		default:
			return *((struct config_real *) variable)->variable;
	}
}

static void
watch(Setting *setting)
{
	if (setting->variable->vartype == PGC_STRING)
	{
		const char *value = *((struct config_string *) setting->variable)->variable;

		if (value == NULL)
			value = "";
		if (setting->string != NULL && strcmp(setting->string, value) == 0)
			return;
		replace_string(&setting->string, value);
	}
	else
	{
		double value = numeric_value(setting->variable);

		if (value == setting->number)
			return;
		setting->number = value;
	}
	version++;
}

uint64
settings_version(void)
{
	for (int i = 0; i < lengthof(names); i++)
	{
		if (unlikely(settings[i].variable == NULL))
			settings[i].variable = find_setting(names[i]);
		watch(&settings[i]);
	}
	return version;
}

static const char *
current_value(int i)
{
	return GetConfigOption(names[i], false, false);
}

void
settings_write(StringInfo out)
{
	for (int i = 0; i < lengthof(names); i++)
		string_write(out, current_value(i));
}

void
settings_read(StringInfo in)
{
	for (int i = 0; i < lengthof(names); i++)
		replace_string(&settings[i].wanted, string_read(in));
	applied_version = 0;
}

void
settings_apply(void)
{
	if (settings_version() == applied_version)
		return;

	/* The coordinator has checked the user's right to each value. */
	for (int i = 0; i < lengthof(names); i++)
		if (strcmp(current_value(i), settings[i].wanted) != 0)
			SetConfigOption(names[i], settings[i].wanted, PGC_SUSET, PGC_S_SESSION);
	applied_version = settings_version();
}

void
setting_freeze(const char *name)
{
	find_setting(name)->context = PGC_INTERNAL;
}
