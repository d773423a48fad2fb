/*
 * assign_hooks.c
 *	  Hooks that note when a setting is assigned.
 *
 * PostgreSQL announces no change, but it calls a variable's assign hook at each:
 * for SET, RESET, set_config(), a function's SET clause, a rollback and a reload
 * alike.  Variables without a hook share one of ours.  One that has its own needs
 * a function of its own to pass the call on, of which there is a fixed stock.
 */
#include "postgres.h"

#include "network/settings/internal.h"

int assigned_types;

/* Enough for PostgreSQL's own hooks of any one type, and as many again. */
/* clang-format off */
#define EACH_RELAY(X, kind) \
	X(kind, 0) X(kind, 1) X(kind, 2) X(kind, 3) X(kind, 4) X(kind, 5) X(kind, 6) X(kind, 7) \
	X(kind, 8) X(kind, 9) X(kind, 10) X(kind, 11) X(kind, 12) X(kind, 13) X(kind, 14) X(kind, 15) \
	X(kind, 16) X(kind, 17) X(kind, 18) X(kind, 19) X(kind, 20) X(kind, 21) X(kind, 22) X(kind, 23) \
	X(kind, 24) X(kind, 25) X(kind, 26) X(kind, 27) X(kind, 28) X(kind, 29) X(kind, 30) X(kind, 31)
/* clang-format on */
#define RELAY_COUNT 32

#define DEFINE_RELAY(kind, n)                                                                      \
	static void kind##_relay_##n(kind##_value value, void *extra)                                  \
	{                                                                                              \
		kind##_assigned(value, extra);                                                             \
		kind##_originals[n](value, extra);                                                         \
	}
#define LIST_RELAY(kind, n) kind##_relay_##n,

/* Defines install_<kind>() for one type of variable. */
#define DEFINE_HOOKS(kind, Record, Value, Hook, type)                                              \
	typedef Value kind##_value;                                                                    \
	static Hook kind##_originals[RELAY_COUNT];                                                     \
                                                                                                   \
	static void kind##_assigned(Value value, void *extra)                                          \
	{                                                                                              \
		assigned_types |= TYPE_BIT(type);                                                          \
	}                                                                                              \
	EACH_RELAY(DEFINE_RELAY, kind)                                                                 \
                                                                                                   \
	static bool install_##kind(Variable *variable)                                                 \
	{                                                                                              \
		static const Hook relays[] = {EACH_RELAY(LIST_RELAY, kind)};                               \
		Hook *hook = &((struct Record *) variable)->assign_hook;                                   \
                                                                                                   \
		if (*hook == NULL)                                                                         \
			*hook = kind##_assigned;                                                               \
		for (int i = 0; i < RELAY_COUNT; i++)                                                      \
		{                                                                                          \
			if (*hook == kind##_assigned || *hook == relays[i])                                    \
				return true;                                                                       \
			if (kind##_originals[i] == NULL)                                                       \
			{                                                                                      \
				kind##_originals[i] = *hook;                                                       \
				*hook = relays[i];                                                                 \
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

bool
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
