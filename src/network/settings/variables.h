/*
 * variables.h
 *	  PostgreSQL's records of its settings, where its API does not reach.
 */
#ifndef COLOCATE_VARIABLES_H
#define COLOCATE_VARIABLES_H

#include "utils/guc.h"
#include "utils/guc_tables.h"

/* That of a placeholder is freed when a library defines the setting.  The others stay. */
typedef struct config_generic Variable;

/* A string that is NULL counts as an empty one, as it does for SHOW. */
typedef union config_var_val RawValue;

#define is_placeholder(variable) (((variable)->flags & GUC_CUSTOM_PLACEHOLDER) != 0)

extern RawValue variable_current(const Variable *variable);
extern RawValue variable_reset(const Variable *variable);
extern RawValue variable_boot(const Variable *variable);

extern bool raw_values_equal(const Variable *variable, RawValue a, RawValue b);

/* Unlike SHOW, it loses no digits.  The result may point into the value. */
extern const char *raw_value_text(const Variable *variable, RawValue value);

/* Changes when a variable or placeholder is added, and when a library is loaded. */
extern uint64 variables_census(void);

/* Makes current_setting() no longer know it. */
extern void placeholder_remove(Variable *variable);
#define placeholder_is_removed(variable) (strchr((variable)->name, ' ') != NULL)

/* If that is a placeholder, only those who may read all settings can then read it. */
extern void placeholder_hide(const char *name);

/* The next two last for the rest of the backend's life, and ignore a name that is not known. */

/* Makes a setting unchangeable. */
extern void variable_freeze(const char *name);

/* The setting can still be set and shown, but the backend goes on with its present value. */
extern void variable_detach(const char *name);

/* For one of PostgreSQL's string settings.  Returns the hook that it had. */
extern GucStringCheckHook variable_replace_check(const char *name, GucStringCheckHook hook);

#endif
