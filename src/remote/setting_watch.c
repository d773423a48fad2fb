/*
 * setting_watch.c
 *	  Finds out which settings have changed, by whatever means.
 *
 * PostgreSQL announces no change, but it calls a variable's assign hook at each:
 * for SET, RESET, set_config(), a function's SET clause, a rollback and a reload
 * alike.  So every variable without such a hook gets one of ours.  A hook is not
 * told whose it is, and ours only note that one of their type was assigned; those
 * are then compared with copies.  The few variables that have a hook of their own
 * are compared every time.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "remote/setting_watch.h"

#define TYPE_BIT(type) (1 << (type))
#define ALL_TYPES (~0)

/* These lists are in TopMemoryContext. */
static List *settings; /* by name */
static List *polled;
static List *placeholders;

static uint64 version = 1;
static int assigned_types;
static uint64 census;
static TimestampTz reload_time;

#define DEFINE_HOOK(name, c_type, type)                                                            \
	static void name(c_type value, void *extra)                                                    \
	{                                                                                              \
		assigned_types |= TYPE_BIT(type);                                                          \
	}

DEFINE_HOOK(bool_assigned, bool, PGC_BOOL)
DEFINE_HOOK(int_assigned, int, PGC_INT)
DEFINE_HOOK(real_assigned, double, PGC_REAL)
DEFINE_HOOK(enum_assigned, int, PGC_ENUM)
DEFINE_HOOK(string_assigned, const char *, PGC_STRING)

#define INSTALL_HOOK(type, record, hook)                                                           \
	(((type *) (record))->assign_hook == NULL ? (((type *) (record))->assign_hook = (hook), true)  \
											  : ((type *) (record))->assign_hook == (hook))

/* Returns false if the variable has a hook of its own. */
static bool
install_hook(Variable *variable)
{
	switch (variable->vartype)
	{
		case PGC_BOOL:
			return INSTALL_HOOK(struct config_bool, variable, bool_assigned);
		case PGC_INT:
			return INSTALL_HOOK(struct config_int, variable, int_assigned);
		case PGC_REAL:
			return INSTALL_HOOK(struct config_real, variable, real_assigned);
		case PGC_ENUM:
			return INSTALL_HOOK(struct config_enum, variable, enum_assigned);
		case PGC_STRING:
			return INSTALL_HOOK(struct config_string, variable, string_assigned);
	}
	pg_unreachable();
}

static void
add_to(List **list, Setting *setting)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	*list = list_append_unique_ptr(*list, setting);
	MemoryContextSwitchTo(caller);
}

Setting *
setting_named(const char *name)
{
	int low = 0;
	int high = list_length(settings);
	MemoryContext caller;
	Setting *setting;

	while (low < high)
	{
		int middle = (low + high) / 2;
		int order;

		setting = list_nth(settings, middle);
		order = pg_strcasecmp(name, setting->name);
		if (order == 0)
			return setting;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}

	caller = MemoryContextSwitchTo(TopMemoryContext);
	setting = palloc0(sizeof(Setting));
	setting->name = pstrdup(name);
	settings = list_insert_nth(settings, low, setting);
	MemoryContextSwitchTo(caller);
	return setting;
}

static void
compare(Setting *setting, SettingState *seen, SettingState now)
{
	if (now.source == seen->source && now.context == seen->context && now.role == seen->role &&
		raw_values_equal(setting->variable, now.value, seen->value))
		return;
	if (setting->type == PGC_STRING)
	{
		if (now.value.stringval != NULL)
			now.value.stringval = MemoryContextStrdup(TopMemoryContext, now.value.stringval);
		if (seen->value.stringval != NULL)
			pfree(seen->value.stringval);
	}
	*seen = now;
	setting->changed = ++version;
}

static void
compare_both(Setting *setting)
{
	const Variable *variable = setting->variable;

	compare(setting, &setting->current,
			(SettingState){variable_current(variable), variable->source, variable->scontext,
						   variable->srole});
	compare(setting, &setting->reset,
			(SettingState){variable_reset(variable), variable->reset_source,
						   variable->reset_scontext, variable->reset_srole});

	/* C code has written straight to the variable, and will not tell when it undoes that. */
	if (variable->source <= PGC_S_OVERRIDE && !is_placeholder(variable) &&
		!raw_values_equal(variable, setting->current.value, setting->reset.value))
		add_to(&polled, setting);
}

static void
forget_state(Setting *setting, SettingState *seen)
{
	if (setting->type == PGC_STRING && seen->value.stringval != NULL)
		pfree(seen->value.stringval);
	memset(seen, 0, sizeof(SettingState));
}

static void
watch(Setting *setting, Variable *variable)
{
	uint64 changed = setting->changed;
	bool is_new = setting->variable != variable;

	setting->variable = variable;
	if (setting->type != variable->vartype)
	{
		forget_state(setting, &setting->current);
		forget_state(setting, &setting->reset);
		setting->type = variable->vartype;
	}
	if (!is_watched(variable))
		return;
	if (is_new)
		setting->changed = ++version;
	if (is_placeholder(variable))
		add_to(&placeholders, setting);
	if (!install_hook(variable))
		add_to(&polled, setting);
	compare_both(setting);

	/* Another server need not hear of what it has built in. */
	if (changed == 0 && variable->group != CUSTOM_OPTIONS && variable->source == PGC_S_DEFAULT &&
		variable->reset_source == PGC_S_DEFAULT &&
		raw_values_equal(variable, setting->current.value, variable_boot(variable)))
		setting->changed = 0;
}

static bool
is_still_placeholder(const Setting *setting)
{
	return (GetConfigOptionFlags(setting->name, true) & GUC_CUSTOM_PLACEHOLDER) != 0;
}

/* After an error in here, the census is still wrong and the next call starts over. */
static void
take_census(void)
{
	int count;
	Variable **variables = all_settings(&count);
	ListCell *cell;

	census = 0;
	foreach (cell, placeholders)
	{
		Setting *setting = lfirst(cell);

		if (!is_still_placeholder(setting))
		{
			setting->variable = NULL;
			setting->changed = ++version;
		}
	}
	list_free(placeholders);
	list_free(polled);
	placeholders = polled = NIL;

	for (int i = 0; i < count; i++)
		if (variables[i]->context >= PGC_SUSET && !placeholder_is_removed(variables[i]))
			watch(setting_named(variables[i]->name), variables[i]);
	census = variables_census();
}

/* C code can define a variable at any time, and not only while its library is loaded. */
static bool
placeholders_remain(void)
{
	ListCell *cell;

	foreach (cell, placeholders)
		if (!is_still_placeholder(lfirst(cell)))
			return false;
	return true;
}

static void
catch_up(bool uses_placeholders)
{
	ListCell *cell;

	/* A reload can change what RESET would give, and nothing else. */
	if (unlikely(reload_time != PgReloadTime))
	{
		reload_time = PgReloadTime;
		assigned_types = ALL_TYPES;
	}
	if (census != variables_census() ||
		((uses_placeholders || (assigned_types & TYPE_BIT(PGC_STRING))) && !placeholders_remain()))
		take_census();
	else if (assigned_types != 0)
	{
		foreach (cell, settings)
		{
			Setting *setting = lfirst(cell);

			if ((assigned_types & TYPE_BIT(setting->type)) && setting->variable != NULL &&
				is_watched(setting->variable))
				compare_both(setting);
		}
	}
	assigned_types = 0;

	foreach (cell, polled)
	{
		Setting *setting = lfirst(cell);
		const Variable *variable = setting->variable;

		if (variable->source != setting->current.source ||
			!raw_values_equal(variable, variable_current(variable), setting->current.value))
			compare_both(setting);
	}
}

uint64
settings_version(void)
{
	catch_up(false);
	return version;
}

List *
settings_list(void)
{
	catch_up(true);
	return settings;
}

void
settings_look_again(void)
{
	census = 0;
}
