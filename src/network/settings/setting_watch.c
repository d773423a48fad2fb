/*
 * setting_watch.c
 *	  Finds out which settings have changed, by whatever means.
 *
 * PostgreSQL announces no change, but it calls a variable's assign hook at each: for SET, RESET,
 * set_config(), a function's SET clause, a rollback and a reload alike.  So every variable gets a
 * hook of ours.  When one has been called, the variables of that type are compared with copies.  A
 * few, as a rule none, can change without that and are polled.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/util/compat.h"
#include "network/settings/internal.h"

#define ALL_TYPES (~0)

/* These lists are in TopMemoryContext. */
static List *settings; /* by name */
static List *polled;
static List *placeholders;

static uint64 version = 1;
static uint64 scanned_at; /* the variables_fingerprint() of the last complete scan, or zero */
static TimestampTz reload_time;

#define TYPE_BIT(type) (1 << (type))

/* A hook is not told whose it is, so it only adds the bit of its variable's type. */
static int assigned_types;

/*
 * Variables without a hook share one of ours.  One that has its own needs a wrapper of its own to
 * pass the call on.  There are enough for PostgreSQL's hooks of any one type, and as many again.
 */
/* clang-format off */
#define EACH_WRAPPER(X, kind) \
	X(kind, 0) X(kind, 1) X(kind, 2) X(kind, 3) X(kind, 4) X(kind, 5) X(kind, 6) X(kind, 7) \
	X(kind, 8) X(kind, 9) X(kind, 10) X(kind, 11) X(kind, 12) X(kind, 13) X(kind, 14) X(kind, 15) \
	X(kind, 16) X(kind, 17) X(kind, 18) X(kind, 19) X(kind, 20) X(kind, 21) X(kind, 22) X(kind, 23) \
	X(kind, 24) X(kind, 25) X(kind, 26) X(kind, 27) X(kind, 28) X(kind, 29) X(kind, 30) X(kind, 31)
/* clang-format on */
#define WRAPPER_COUNT 32

#define DEFINE_WRAPPER(kind, n)                                                                    \
	static void kind##_wrapper_##n(kind##_value value, void *extra)                                \
	{                                                                                              \
		kind##_assigned(value, extra);                                                             \
		kind##_originals[n](value, extra);                                                         \
	}
#define LIST_WRAPPER(kind, n) kind##_wrapper_##n,

/* Defines install_<kind>() for one type of variable. */
#define DEFINE_HOOKS(kind, Record, Value, Hook, type)                                              \
	typedef Value kind##_value;                                                                    \
	static Hook kind##_originals[WRAPPER_COUNT];                                                   \
                                                                                                   \
	static void kind##_assigned(Value value, void *extra)                                          \
	{                                                                                              \
		assigned_types |= TYPE_BIT(type);                                                          \
	}                                                                                              \
	EACH_WRAPPER(DEFINE_WRAPPER, kind)                                                             \
                                                                                                   \
	static bool install_##kind(Variable *variable)                                                 \
	{                                                                                              \
		static const Hook wrappers[] = {EACH_WRAPPER(LIST_WRAPPER, kind)};                         \
		Hook *hook = &((struct Record *) variable)->assign_hook;                                   \
                                                                                                   \
		if (*hook == NULL)                                                                         \
			*hook = kind##_assigned;                                                               \
		for (int i = 0; i < WRAPPER_COUNT; i++)                                                    \
		{                                                                                          \
			if (*hook == kind##_assigned || *hook == wrappers[i])                                  \
				return true;                                                                       \
			if (kind##_originals[i] == NULL)                                                       \
			{                                                                                      \
				kind##_originals[i] = *hook;                                                       \
				*hook = wrappers[i];                                                               \
				return true;                                                                       \
			}                                                                                      \
		}                                                                                          \
		return false;                                                                              \
	}

DEFINE_HOOKS(boolean, config_bool, bool, GucBoolAssignHook, PGC_BOOL)
DEFINE_HOOKS(integer, config_int, int, GucIntAssignHook, PGC_INT)
DEFINE_HOOKS(real, config_real, double, GucRealAssignHook, PGC_REAL)
DEFINE_HOOKS(choice, config_enum, int, GucEnumAssignHook, PGC_ENUM)
DEFINE_HOOKS(string, config_string, const char *, GucStringAssignHook, PGC_STRING)

/* May be repeated.  Returns false if the wrappers have run out. */
static bool
assign_hook_install(Variable *variable)
{
	switch (variable->vartype)
	{
		case PGC_BOOL:
			return install_boolean(variable);
		case PGC_INT:
			return install_integer(variable);
		case PGC_REAL:
			return install_real(variable);
		case PGC_ENUM:
			return install_choice(variable);
		case PGC_STRING:
			return install_string(variable);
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

/* Whether the variable may next change without a call of its hook. */
static bool
may_change_quietly(const Variable *variable)
{
	RawValue value = variable_current(variable);

	if (is_placeholder(variable))
		return false;

	/* C code has written straight to it, and will not tell when it undoes that. */
	if (variable->source <= PGC_S_OVERRIDE)
		return !raw_values_equal(variable, value, variable_reset(variable));

	/* Going back to an equal value calls no hook, but lets each node's own default hold again. */
	for (const GucStack *stack = variable->stack; stack != NULL; stack = stack->prev)
		if (variable->context == PGC_SUSET && raw_values_equal(variable, value, stack->prior.val))
			return true;
	return false;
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
	if (may_change_quietly(variable))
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
	if (!assign_hook_install(variable))
		add_to(&polled, setting);
	compare_both(setting);

	/* Another server need not hear of what it has built in. */
	if (changed == 0 && variable->group != CUSTOM_OPTIONS && variable->source == PGC_S_DEFAULT &&
		variable->reset_source == PGC_S_DEFAULT &&
		raw_values_equal(variable, setting->current.value, variable_boot(variable)))
		setting->changed = 0;
}

/* Another server may have a placeholder for it, which it cannot tell from a session's setting. */
static void
note_fixed(Setting *setting)
{
	if (!setting->is_fixed)
		setting->changed = ++version;
	setting->is_fixed = true;
}

static bool
is_still_placeholder(const Setting *setting)
{
	return (GetConfigOptionFlags(setting->name, true) & GUC_CUSTOM_PLACEHOLDER) != 0;
}

/*
 * Finds the variables anew.  After an error in here scanned_at is zero, so the next call starts
 * over.
 */
static void
scan_variables(void)
{
	int count;
	Variable **variables = all_settings(&count);
	ListCell *cell;

	scanned_at = 0;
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
	{
		Variable *variable = variables[i];

		if (variable->context >= PGC_SUSET && !placeholder_is_removed(variable))
			watch(setting_named(variable->name), variable);
		else if (variable->context < PGC_SUSET && variable->group == CUSTOM_OPTIONS)
			note_fixed(setting_named(variable->name));
	}
	scanned_at = variables_fingerprint();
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
	if (scanned_at != variables_fingerprint() ||
		((uses_placeholders || (assigned_types & TYPE_BIT(PGC_STRING))) && !placeholders_remain()))
		scan_variables();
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

/* Two of them steer output functions that count as immutable, and so are run by the planner. */
static bool
steers_planner(const Setting *setting)
{
	return setting->variable != NULL && ((setting->variable->group >= QUERY_TUNING_METHOD &&
										  setting->variable->group <= QUERY_TUNING_OTHER) ||
										 strcmp(setting->name, "bytea_output") == 0 ||
										 strcmp(setting->name, "extra_float_digits") == 0);
}

uint64
planner_settings_version(void)
{
	static uint64 checked;
	static uint64 latest;
	ListCell *cell;

	if (checked == settings_version())
		return latest;
	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		if (setting->changed > latest && steers_planner(setting))
			latest = setting->changed;
	}
	checked = version;
	return latest;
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
	scanned_at = 0;
}
