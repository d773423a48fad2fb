/*
 * node_filter.c
 *	  Which nodes a zone's filter admits, by their attributes.
 *
 * A filter in Ignite's JSONPath is rewritten as PostgreSQL's jsonpath.  In the
 * former, a comparison with a missing attribute or another type is false, and
 * its negation true.  In jsonpath it may be unknown, so each comparison is
 * wrapped in exists(), which never is.
 */
#include "postgres.h"

#include <ctype.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "base/util/json_string.h"
#include "ddl/zone/internal.h"

static char *read_condition(const char **rest);

/* Whether a string is just a sign, if any, and digits. */
static bool
spells_integer(const char *string, int64 *number)
{
	char *end;

	errno = 0;
	*number = strtoi64(string, &end, 10);
	return errno == 0 && end != string && *end == '\0' && !isspace((unsigned char) string[0]);
}

static void
unexpected(const char *rest)
{
	if (*rest == '\0')
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("syntax error at end of input"));
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("syntax error at \"%s\"", rest));
}

static char
next_character(const char **rest)
{
	while (scanner_isspace(**rest))
		(*rest)++;
	return **rest;
}

static bool
take(const char **rest, const char *token)
{
	next_character(rest);
	if (pg_strncasecmp(*rest, token, strlen(token)) != 0)
		return false;
	*rest += strlen(token);
	return true;
}

static void
require(const char **rest, const char *token)
{
	if (!take(rest, token))
		unexpected(*rest);
}

/* Up to the next of the character that it starts with.  A pattern keeps its own backslashes. */
static char *
read_delimited(const char **rest)
{
	StringInfo string = makeStringInfo();
	char delimiter = *(*rest)++;

	for (; **rest != delimiter; (*rest)++)
	{
		if (**rest == '\\')
		{
			(*rest)++;
			if (delimiter == '/' && **rest != '/')
				appendStringInfoChar(string, '\\');
			else if (**rest != '\0' && !strchr("\\/'\"", **rest))
				unexpected(*rest - 1);
		}
		if (**rest == '\0')
			unexpected(*rest);
		appendStringInfoChar(string, **rest);
	}
	(*rest)++;
	return string->data;
}

static bool
at_string(const char **rest)
{
	return next_character(rest) == '"' || **rest == '\'';
}

static bool
is_name_character(char c)
{
	return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c) || c == '_' || c == '-';
}

/* .name or ['name'] */
static char *
read_attribute(const char **rest)
{
	const char *name;

	if (take(rest, "."))
	{
		const char *start = *rest;

		while (is_name_character(**rest))
			(*rest)++;
		if (*rest == start)
			unexpected(*rest);
		name = pnstrdup(start, *rest - start);
	}
	else
	{
		require(rest, "[");
		if (!at_string(rest))
			unexpected(*rest);
		name = read_delimited(rest);
		require(rest, "]");
	}
	return psprintf("@.%s", json_string(name));
}

static const char *
read_operand(const char **rest)
{
	static const char *const words[] = {"true", "false", "null"};
	size_t length;

	if (take(rest, "@") || take(rest, "$"))
		return read_attribute(rest);
	if (at_string(rest))
	{
		char *string = read_delimited(rest);
		int64 number;

		/* An attribute with this value has become a number. */
		return spells_integer(string, &number) ? psprintf(INT64_FORMAT, number)
											   : json_string(string);
	}
	for (int i = 0; i < lengthof(words); i++)
		if (take(rest, words[i]))
			return words[i];

	length = strspn(*rest, "+-.0123456789eE");
	if (length == 0)
		unexpected(*rest);
	*rest += length;
	return pnstrdup(*rest - length, length);
}

static char *
comparison(const char *left, const char *symbol, const char *right)
{
	return psprintf("exists(@ ? (%s %s %s))", left, symbol, right);
}

/* [value, ...] */
static char *
read_membership(const char **rest, const char *left)
{
	StringInfo any = makeStringInfo();

	require(rest, "[");
	do
		appendStringInfo(any, "%s%s", any->len > 0 ? " || " : "",
						 comparison(left, "==", read_operand(rest)));
	while (take(rest, ","));
	require(rest, "]");
	return psprintf("(%s)", any->data);
}

/* /pattern/ or /pattern/i, which must match the whole value */
static char *
read_pattern(const char **rest, const char *left)
{
	char *pattern;

	if (next_character(rest) != '/')
		unexpected(*rest);
	pattern = json_string(psprintf("^(?:%s)$", read_delimited(rest)));
	return comparison(left, "like_regex",
					  take(rest, "i") ? psprintf("%s flag \"i\"", pattern) : pattern);
}

static char *
read_test(const char **rest)
{
	static const char *const symbols[] = {"==", "<=", ">=", "<", ">"};
	const char *left;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (take(rest, "!"))
		return psprintf("!(%s)", read_test(rest));
	if (take(rest, "("))
	{
		char *inner = read_condition(rest);

		require(rest, ")");
		return psprintf("(%s)", inner);
	}

	left = read_operand(rest);
	for (int i = 0; i < lengthof(symbols); i++)
		if (take(rest, symbols[i]))
			return comparison(left, symbols[i], read_operand(rest));
	if (take(rest, "!="))
		return psprintf("!%s", comparison(left, "==", read_operand(rest)));
	if (take(rest, "=~"))
		return read_pattern(rest, left);
	if (take(rest, "in"))
		return read_membership(rest, left);
	if (take(rest, "nin"))
		return psprintf("!%s", read_membership(rest, left));
	if (left[0] != '@')
		unexpected(*rest);
	return psprintf("exists(%s)", left);
}

/* Both languages bind && more tightly than ||. */
static char *
read_condition(const char **rest)
{
	StringInfo condition = makeStringInfo();

	for (;;)
	{
		appendStringInfoString(condition, read_test(rest));
		if (take(rest, "&&"))
			appendStringInfoString(condition, " && ");
		else if (take(rest, "||"))
			appendStringInfoString(condition, " || ");
		else
			return condition->data;
	}
}

/* What does not start like $[?(...)] is taken for jsonpath, and returned as it is. */
static const char *
filter_as_jsonpath(const char *filter)
{
	const char *rest = filter;
	char *condition;

	/* Attributes are flat, so descending with one dot or two finds nothing more. */
	if (!(take(&rest, "$..") || take(&rest, "$.") || take(&rest, "$")) || !take(&rest, "[") ||
		!take(&rest, "?"))
		return filter;

	require(&rest, "(");
	condition = read_condition(&rest);
	require(&rest, ")");
	require(&rest, "]");
	if (next_character(&rest) != '\0')
		unexpected(rest);
	return psprintf("$ ? (%s)", condition);
}

/* Ignite's attributes are all strings, of which those that spell integers compare as numbers. */
static Datum
with_numbers(Jsonb *attributes)
{
	JsonbIterator *iterator = JsonbIteratorInit(&attributes->root);
	JsonbParseState *state = NULL;
	JsonbValue *result = NULL;
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		int64 number;

		if (token == WJB_VALUE && value.type == jbvString &&
			spells_integer(pnstrdup(value.val.string.val, value.val.string.len), &number))
		{
			value.type = jbvNumeric;
			value.val.numeric = int64_to_numeric(number);
		}
		result = pushJsonbValue(&state, token, token < WJB_BEGIN_ARRAY ? &value : NULL);
	}
	return JsonbPGetDatum(JsonbValueToJsonb(result));
}

/* A bare condition, such as $.ram > 8, finds false or null where it does not hold. */
static bool
path_admits(Datum path, Datum attributes, Datum empty)
{
	Jsonb *found = DatumGetJsonbP(
		DirectFunctionCall4(jsonb_path_query_array, attributes, path, empty, BoolGetDatum(true)));

	for (uint32 i = 0; i < JB_ROOT_COUNT(found); i++)
	{
		const JsonbValue *item = getIthJsonbValueFromContainer(&found->root, i);

		if (item->type != jbvNull && (item->type != jbvBool || item->val.boolean))
			return true;
	}
	return false;
}

static NodeSet
evaluate(const char *filter)
{
	Datum path = DirectFunctionCall1(jsonpath_in, CStringGetDatum(filter_as_jsonpath(filter)));
	Datum empty = DirectFunctionCall1(jsonb_in, CStringGetDatum("{}"));
	NodeSet nodes = 0;
	CatalogScan scan;

	/* A node joins without attributes, and that is too late to find that the filter fails then. */
	(void) path_admits(path, empty, empty);

	for (catalog_scan_begin(&scan, CATALOG_MEMBER, 0, NULL); catalog_scan_next(&scan);)
		if (path_admits(path, with_numbers(DatumGetJsonbP(catalog_datum(&scan, MEMBER_ATTRIBUTES))),
						empty))
			nodes |= NODE_SET(catalog_int(&scan, MEMBER_ID));
	return nodes;
}

static bool
is_fault_of_filter(int code)
{
	return code == ERRCODE_SYNTAX_ERROR || code == ERRCODE_UNDEFINED_OBJECT ||
		   code == ERRCODE_FEATURE_NOT_SUPPORTED ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION;
}

NodeSet
node_filter_matches(const char *filter, const char *zone_name)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	volatile NodeSet nodes = 0;

	if (!filter)
		return cluster_get()->roster;

	scratch = AllocSetContextCreate(caller, "colocate node filter", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	PG_TRY();
	{
		nodes = evaluate(filter);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		if (!is_fault_of_filter(error->sqlerrcode))
			PG_RE_THROW();
		FlushErrorState();
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid node filter for zone \"%s\": %s", zone_name, error->message),
				errhint("Write a filter such as $[?(@.disk == \"nvme\" && @.ram >= 64)], or %s for "
						"all nodes.",
						ANY_NODE_FILTER));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return nodes;
}
