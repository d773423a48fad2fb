/*
 * secret_setting.h
 *	  Settings whose values reach neither SHOW nor the log.
 */
#ifndef COLOCATE_SECRET_SETTING_H
#define COLOCATE_SECRET_SETTING_H

#include "utils/guc.h"

/* The check hook.  The assign hook then finds the text in its "extra". */
extern bool secret_setting_check(char **value, void **extra, GucSource source);

/* For the show hook. */
extern const char *secret_setting_mask(const char *secret);

#endif
