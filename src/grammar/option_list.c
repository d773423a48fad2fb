/*
 * option_list.c
 *	  The keys and values that a dialect puts after CREATE TABLE.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "parser/scansup.h"

#include "grammar/option_list.h"
#include "grammar/syntax.h"

typedef struct Option
{
	const OptionKind *kind;
	const char *value;
	int location;
	bool ignored;
} Option;

struct OptionList
{
	const char *text;
	const OptionKind *kinds;
	const char *hint;
	List *given; /* no longer than the array of kinds */
};

char *
trimmed(const char *text, int length)
{
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	while (length > 0 && scanner_isspace(*text))
	{
		text++;
		length--;
	}
	return pnstrdup(text, length);
}

static bool
is_quote(char c)
{
	return c == '"' || c == '\'' || c == '`';
}

char *
unquoted(const char *name)
{
	int last = (int) strlen(name) - 1;
	char *result = pstrdup(name);
	int length = 0;

	if (last < 1 || !is_quote(name[0]) || name[last] != name[0])
		return result;
	for (int i = 1; i < last; i++)
	{
		result[length++] = name[i];
		if (name[i] == name[0] && name[i + 1] == name[0])
			i++;
	}
	result[length] = '\0';
	return result;
}

char *
column_list(const char *names)
{
	List *columns = NIL;
	const char *start = names;
	char quote = '\0';

	for (const char *c = names;; c++)
	{
		if (*c == '\0' || (*c == ',' && !quote))
		{
			columns = lappend(columns, unquoted(trimmed(start, c - start)));
			start = c + 1;
		}
		else if (*c == quote)
			quote = '\0';
		else if (!quote && is_quote(*c))
			quote = *c;

		if (*c == '\0')
			return join_names(columns, ", ");
	}
}

OptionList *
options_create(const char *text, const OptionKind *kinds, const char *hint)
{
	OptionList *list = palloc(sizeof(OptionList));

	*list = (OptionList){text, kinds, hint, NIL};
	return list;
}

static Option *
find_option(const OptionList *list, const char *name)
{
	ListCell *cell;

	foreach (cell, list->given)
		if (strcmp(((Option *) lfirst(cell))->kind->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static const OptionKind *
find_kind(const OptionList *list, const char *key, int location)
{
	for (const OptionKind *kind = list->kinds; kind->name; kind++)
		if (pg_strcasecmp(key, kind->name) == 0 ||
			(kind->alias && pg_strcasecmp(key, kind->alias) == 0))
			return kind;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized table option \"%s\"", key), errhint("%s", list->hint),
			offset_errposition(list->text, location));
}

static bool
is_among(const char *value, const char *values)
{
	while (*values != '\0')
	{
		size_t length = strcspn(values, ",");

		if (pg_strncasecmp(value, values, length) == 0 && value[length] == '\0')
			return true;
		values += length + strspn(values + length, ", ");
	}
	return false;
}

static void
invalid_value(const OptionList *list, const Option *option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for table option %s: \"%s\"", option->kind->name, option->value),
			errhint("%s", hint), offset_errposition(list->text, option->location));
}

void
options_add(OptionList *list, const char *key, const char *value, int location)
{
	const OptionKind *kind = find_kind(list, key, location);
	Option *option = palloc(sizeof(Option));

	if (find_option(list, kind->name))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("table option %s is given more than once", kind->name),
				offset_errposition(list->text, location));

	*option = (Option){kind, trimmed(value, strlen(value)), location, kind->ignored};
	if (option->value[0] == '\0' && kind->values && strcmp(kind->values, BOOLEAN_VALUES) == 0)
		option->value = "true";
	if (kind->values && !is_among(option->value, kind->values))
		invalid_value(list, option, psprintf("The values are %s.", kind->values));
	if (option->value[0] == '\0')
		invalid_value(list, option, "Give it a value, or leave it out.");
	list->given = lappend(list->given, option);
}

const char *
option_text(const OptionList *list, const char *name)
{
	const Option *option = find_option(list, name);

	return option ? option->value : NULL;
}

bool
option_is(const OptionList *list, const char *name, const char *value)
{
	const Option *option = find_option(list, name);

	return option && pg_strcasecmp(option->value, value) == 0;
}

int
option_number(const OptionList *list, const char *name, int minimum, int maximum)
{
	const Option *option = find_option(list, name);
	char *end;
	long number;

	if (!option)
		return -1;
	errno = 0;
	number = strtol(option->value, &end, 10);
	if (errno != 0 || *end != '\0' || number < minimum || number > maximum)
		invalid_value(list, option,
					  psprintf("Give a whole number from %d to %d.", minimum, maximum));
	return (int) number;
}

void
option_ignore(OptionList *list, const char *name)
{
	Option *option = find_option(list, name);

	if (option)
		option->ignored = true;
}

void
option_refuse(const OptionList *list, const char *name, const char *hint)
{
	const Option *option = find_option(list, name);

	if (option)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table option %s is not supported", name), errhint("%s", hint),
				offset_errposition(list->text, option->location));
}

void
option_forbid(const OptionList *list, const char *name, const char *condition)
{
	const Option *option = find_option(list, name);

	if (option)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("table option %s cannot be given %s", name, condition),
				offset_errposition(list->text, option->location));
}

List *
options_notice(const OptionList *list)
{
	StringInfo names = makeStringInfo();
	int count = 0;
	ListCell *cell;

	foreach (cell, list->given)
	{
		const Option *option = lfirst(cell);

		if (option->ignored)
			appendStringInfo(names, "%s%s", count++ > 0 ? ", " : "", option->kind->name);
	}
	if (count == 0)
		return NIL;
	return list_make1(table_notice(psprintf(
		count == 1 ? "option %s has no effect" : "options %s have no effect", names->data)));
}
