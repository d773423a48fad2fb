/*
 * setting_watch.h
 *	  Finds out which settings have changed, by whatever means.
 */
#ifndef COLOCATE_SETTING_WATCH_H
#define COLOCATE_SETTING_WATCH_H

#include "nodes/pg_list.h"

#include "network/settings/variables.h"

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

/* All, up to date.  Their variables are good until a library is loaded. */
extern List *settings_list(void);

/* Adds it if need be. */
extern Setting *setting_named(const char *name);

/* Call it after using variables.h to change a record. */
extern void settings_look_again(void);

#endif
