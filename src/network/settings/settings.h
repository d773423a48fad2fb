/*
 * settings.h
 *	  Giving a link backend its session's settings.
 *
 * PostgreSQL has no API that tells which settings have changed, so setting_watch.c finds that out
 * and numbers the changes.  settings.c sends the new ones with the next request, and applies them
 * in the link backend.  Both go through variables.c to reach PostgreSQL's own records.  A Variable
 * is such a record, and a Setting is what we keep about one.
 */
#ifndef COLOCATE_SETTINGS_H
#define COLOCATE_SETTINGS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"

/* --- variables.c: PostgreSQL's records of its settings, where its API does not reach. */

/* That of a placeholder is freed when a library defines the setting.  The others stay. */
typedef struct config_generic Variable;

/* A string that is NULL counts as an empty one, as it does for SHOW. */
typedef union config_var_val RawValue;

#define is_placeholder(variable) (((variable)->flags & GUC_CUSTOM_PLACEHOLDER) != 0)

extern RawValue variable_current(const Variable *variable);

/* If that is a placeholder, only those who may read all settings can then read it. */
extern void placeholder_hide(const char *name);

/* The next two last for the rest of the backend's life, and ignore a name that is not known. */

/* Makes a setting unchangeable. */
extern void variable_freeze(const char *name);

/* The setting can still be set and shown, but the backend goes on with its present value. */
extern void variable_detach(const char *name);

/* --- setting_watch.c: Finds out which settings have changed, by whatever means. */

/* A value of a setting, and how it came there. */
typedef struct SettingState
{
	RawValue value;
	GucSource source;
	GucContext context;
	Oid role;
} SettingState;

/* One that a session can set, or any of a library's.  It stays for the backend's life. */
typedef struct Setting
{
	char *name;
	Variable *variable; /* NULL if this backend has none of that name */
	uint64 changed;		/* the version at which it last did; 0 if it is as PostgreSQL has it */
	bool is_fixed;		/* a library has defined it as one that no session can set */
	struct WantedSetting *wanted; /* for settings.c */

	/* As last seen.  The strings are copies. */
	enum config_type type;
	SettingState current;
	SettingState reset;
} Setting;

/* The user and the transaction's modes are not watched: each request names them. */
#define is_watched(variable) (((variable)->flags & GUC_NO_RESET_ALL) == 0)

/* Never zero.  Rises when any has changed; cheap enough for every request. */
extern uint64 settings_version(void);

/* The same for those that steer the planner. */
extern uint64 planner_settings_version(void);

/* All, up to date.  Their variables are good until a library is loaded. */
extern List *settings_list(void);

/* Call it after changing a record with a function of variables.c. */
extern void settings_look_again(void);

/* --- settings.c: Gives a link backend the settings of the session that it serves. */

/* Writes those that have changed after a settings_version(), or after 0 for a new link. */
extern void settings_write(StringInfo out, uint64 since);

/*
 * Only notes the values.  The coordinator sends each change once, so this is called even for a
 * request that is skipped or will fail.
 */
extern void settings_read(StringInfo in);

/* Brings the noted values into force, also after a rollback or a function changed one. */
extern void settings_apply(void);

/* A value of a setting on its way to another server. */
typedef struct SentValue
{
	const char *text; /* NULL for none */

	/*
	 * Anybody can set a placeholder, and the other server may have the library
	 * that reserves it for superusers.  So unless the right to the value is
	 * beyond doubt, that server checks whether this role has it.
	 */
	bool checked;
	const char *role;

	/* It counts as from a configuration file, the only source that some settings accept. */
	bool configured;
} SentValue;

/* The state may be NULL, for no value.  The strings that are read point into the message. */
extern void sent_value_write(StringInfo out, const Variable *variable, const SettingState *state);
extern SentValue sent_value_read(StringInfo in);

/* No value means RESET.  Returns false if it was refused, at an elevel below ERROR. */
extern bool sent_value_set(const char *name, const SentValue *value, GucSource source,
						   GucAction action, int elevel);

#endif
