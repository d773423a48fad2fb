/*
 * settings.h
 *	  Gives a link backend the settings of the session that it serves.
 */
#ifndef COLOCATE_SETTINGS_H
#define COLOCATE_SETTINGS_H

#include "lib/stringinfo.h"

#include "network/settings/setting_watch.h"

extern void settings_init(void);

/* Writes those that have changed after a settings_version(), or after 0 for a new link. */
extern void settings_write(StringInfo out, uint64 since);

/* Only notes the values, so it cannot fail. */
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
