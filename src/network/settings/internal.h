/*
 * internal.h
 *	  What the files of settings/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SETTINGS_INTERNAL_H
#define COLOCATE_SETTINGS_INTERNAL_H

#include "network/settings/settings.h"

/* --- variables.c */

extern RawValue variable_reset(const Variable *variable);
extern RawValue variable_boot(const Variable *variable);

extern bool raw_values_equal(const Variable *variable, RawValue a, RawValue b);

/* Unlike SHOW, it loses no digits.  The result may point into the value. */
extern const char *raw_value_text(const Variable *variable, RawValue value);

/* Changes when a variable or placeholder is added, and when a library is loaded. */
extern uint64 variables_fingerprint(void);

/* Makes current_setting() no longer know it. */
extern void placeholder_remove(Variable *variable);
#define placeholder_is_removed(variable) (strchr((variable)->name, ' ') != NULL)

/* For one of PostgreSQL's string settings.  Returns the hook that it had. */
extern GucStringCheckHook variable_replace_check(const char *name, GucStringCheckHook hook);

/* --- setting_watch.c */

/* Adds it if need be. */
extern Setting *setting_named(const char *name);

/* --- settings.c */

extern void settings_init(void);

#endif
