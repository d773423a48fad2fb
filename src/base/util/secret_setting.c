/*
 * secret_setting.c
 *	  Settings whose values reach neither SHOW nor the log.
 *
 * A reload logs the new value of every setting that has changed.  So the secret
 * is kept as the setting's extra data, and the value itself is always empty.
 */
#include "postgres.h"

#include "base/util/compat.h"
#include "base/util/secret_setting.h"

bool
secret_setting_check(char **value, void **extra, GucSource source)
{
	size_t size = strlen(*value) + 1;

	*extra = setting_extra_alloc(size);
	if (*extra == NULL)
		return false;
	memcpy(*extra, *value, size);
	explicit_bzero(*value, size);
	return true;
}

const char *
secret_setting_mask(const char *secret)
{
	return secret[0] == '\0' ? "" : "********";
}
