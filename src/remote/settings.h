/*
 * settings.h
 *	  The settings that a node takes from the session that it serves.
 */
#ifndef COLOCATE_SETTINGS_H
#define COLOCATE_SETTINGS_H

#include "lib/stringinfo.h"

/* Never zero.  Rises when any of them has changed; cheap enough for every request. */
extern uint64 settings_version(void);

extern void settings_write(StringInfo out);

/* Only notes the values, so it cannot fail. */
extern void settings_read(StringInfo in);

/* Brings the noted values into force, also after a rollback or a function changed one. */
extern void settings_apply(void);

/* Makes a setting unchangeable for the rest of the backend's life. */
extern void setting_freeze(const char *name);

#endif
