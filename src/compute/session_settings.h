/*
 * session_settings.h
 *	  All that a session has set, for code that runs on another node in its place.
 *
 * Requests carry only what changes a fragment.  A job may read any setting, as
 * a policy that calls current_setting() does.
 */
#ifndef COLOCATE_SESSION_SETTINGS_H
#define COLOCATE_SESSION_SETTINGS_H

#include "lib/stringinfo.h"

extern void session_settings_write(StringInfo out);

/* They hold until the caller's NewGUCNestLevel() ends. */
extern void session_settings_read(StringInfo in);

/* A request makes its user the session's.  These put back session_user and SET ROLE. */
extern void session_roles_write(StringInfo out);
extern void session_roles_read(StringInfo in);

#endif
