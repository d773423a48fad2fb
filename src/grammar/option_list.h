/*
 * option_list.h
 *	  The keys and values that a dialect puts after CREATE TABLE.
 */
#ifndef COLOCATE_OPTION_LIST_H
#define COLOCATE_OPTION_LIST_H

#include "nodes/pg_list.h"

typedef struct OptionKind
{
	const char *name;	/* in upper case; NULL ends an array */
	const char *alias;	/* or NULL */
	bool ignored;		/* means nothing here, as a NOTICE will say */
	const char *values; /* "A, B, C", in any letter case; NULL for any text */
} OptionKind;

#define BOOLEAN_VALUES "TRUE, FALSE"

typedef struct OptionList OptionList;

/* Locations are offsets in the text.  The hint comes with an unknown key. */
extern OptionList *options_create(const char *text, const OptionKind *kinds, const char *hint);

/* Refuses an unknown or repeated key, and a bad value.  A boolean without a value is true. */
extern void options_add(OptionList *list, const char *key, const char *value, int location);

/* These return NULL, false or -1 for an option that is not given. */
extern const char *option_text(const OptionList *list, const char *name);
extern bool option_is(const OptionList *list, const char *name, const char *value);
extern int option_number(const OptionList *list, const char *name, int minimum, int maximum);

/* Makes an option mean nothing, beside the others that are given. */
extern void option_ignore(OptionList *list, const char *name);

/* These raise an error if the option is given.  The first is for what is not built. */
extern void option_refuse(const OptionList *list, const char *name, const char *hint);
extern void option_forbid(const OptionList *list, const char *name, const char *condition);

/* A DefElem with a NOTICE about the ignored options, in a list; or NIL. */
extern List *options_notice(const OptionList *list);

/* A copy without the white space at its ends. */
extern char *trimmed(const char *text, int length);

/* Takes off one pair of single, double or back quotes. */
extern char *unquoted(const char *name);

/* "a, B" as the value of colocate.by, with each name's letter case kept. */
extern char *column_list(const char *names);

#endif
