/*
 * ignite_syntax.c
 *	  The WITH clauses that Ignite 2 and Ignite 3 have on CREATE TABLE.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/scansup.h"

#include "grammar/option_list.h"
#include "grammar/syntax.h"

/* Far more than a cluster has nodes. */
#define MAX_COPIES 65535

static const OptionKind kinds[] = {
	/* Ignite 2 */
	{"TEMPLATE", .values = "PARTITIONED, REPLICATED"},
	{"BACKUPS"},
	{"AFFINITY_KEY", "AFFINITYKEY"},
	{"ATOMICITY", .ignored = true, .values = "ATOMIC, TRANSACTIONAL, TRANSACTIONAL_SNAPSHOT"},
	{"WRITE_SYNCHRONIZATION_MODE", .ignored = true,
	 .values = "FULL_SYNC, PRIMARY_SYNC, FULL_ASYNC"},
	{"CACHE_GROUP", "CACHEGROUP", .ignored = true},
	{"CACHE_NAME", .ignored = true},
	{"DATA_REGION", .ignored = true},
	{"KEY_TYPE", .ignored = true},
	{"VALUE_TYPE", .ignored = true},
	{"WRAP_KEY", .ignored = true, .values = BOOLEAN_VALUES},
	{"WRAP_VALUE", .ignored = true, .values = BOOLEAN_VALUES},
	{"PARALLELISM", .ignored = true},
	{"ENCRYPTED", .values = BOOLEAN_VALUES},

	/* Ignite 3 before its first release, and guides to it */
	{"PRIMARY_ZONE"},
	{"STORAGE_PROFILE"},
	{"COLOCATION_COLUMNS", "COLOCATE_BY"},
	{"PARTITIONS"},
	{"REPLICAS"},
	{NULL},
};

static const char *const spelling_hint =
	"Write WITH \"template=partitioned, backups=1, affinity_key=column\", "
	"or COLOCATE BY (column) ZONE name.";

bool
has_long_cache_options(const char *text)
{
	for (const char *quote = strchr(text, '"'); quote; quote = strchr(quote + 1, '"'))
	{
		const char *c = quote + 1;
		const char *key;

		while (scanner_isspace(*c))
			c++;
		for (key = c; isalpha((unsigned char) *c) || *c == '_';)
			c++;
		while (c > key && scanner_isspace(*c))
			c++;
		if (c > key && (*c == '=' || *c == ',') && c + strcspn(c, "\"") - quote > NAMEDATALEN)
			return true;
	}
	return false;
}

/* "key=value, key=value", from the text itself: the scanner cuts it to the length of a name. */
static void
read_quoted_list(Reader *reader, OptionList *options)
{
	const Token *token = expect_token(reader, TOKEN_QUOTED);
	const char *item = reader->text + token->start + 1;
	const char *last = reader->text + token->end - 1;

	while (item < last)
	{
		const char *end = memchr(item, ',', last - item);
		const char *equals;

		if (!end)
			end = last;
		while (item < end && scanner_isspace(*item))
			item++;
		equals = memchr(item, '=', end - item);

		if (equals && memchr(equals + 1, '=', end - equals - 1))
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("invalid table option \"%s\"", trimmed(item, end - item)),
					errhint("%s", spelling_hint),
					offset_errposition(reader->text, item - reader->text));
		if (item < end)
			options_add(options, trimmed(item, (equals ? equals : end) - item),
						equals ? trimmed(equals + 1, end - equals - 1) : "", item - reader->text);
		item = end + 1;
	}
}

static const char *
read_value(Reader *reader)
{
	if (symbol_at(reader, 0, '('))
		return join_names(expect_name_list(reader), ", ");
	if (name_at(reader, 0) && symbol_at(reader, 1, '.'))
		return join_names(expect_qualified_name(reader), ".");
	return expect_value(reader);
}

/* key = value [, ...] */
static void
read_assignments(Reader *reader, OptionList *options)
{
	do
	{
		int location = peek(reader, 0)->start;
		const char *key = expect_name(reader);

		options_add(options, key, accept_symbol(reader, '=') ? read_value(reader) : "", location);
	} while (accept_symbol(reader, ','));
}

static List *
translate_copies(OptionList *options, int location)
{
	int backups = option_number(options, "BACKUPS", 0, MAX_COPIES - 1);

	if (option_is(options, "TEMPLATE", "replicated"))
	{
		option_forbid(options, "REPLICAS", "for a replicated table");
		option_ignore(options, "BACKUPS");
		option_ignore(options, "AFFINITY_KEY");
		return list_make1(table_option("replicas", "all", location));
	}
	if (backups >= 0)
	{
		option_forbid(options, "REPLICAS", "with BACKUPS");
		return list_make1(table_option("replicas", psprintf("%d", backups + 1), location));
	}
	if (option_text(options, "REPLICAS"))
		return list_make1(table_option("replicas", option_text(options, "REPLICAS"), location));
	return NIL;
}

static List *
translate_key(const OptionList *options, int location)
{
	const char *affinity_key = option_text(options, "AFFINITY_KEY");
	const char *columns = option_text(options, "COLOCATION_COLUMNS");

	if (columns)
	{
		option_forbid(options, "AFFINITY_KEY", "with COLOCATION_COLUMNS");
		return list_make1(table_option("by", column_list(columns), location));
	}
	if (!affinity_key || option_is(options, "TEMPLATE", "replicated"))
		return NIL;
	return list_make2(
		table_option("by", join_names(list_make1(unquoted(affinity_key)), ""), location),
		table_option("by_hash", "true", location));
}

static List *
translate_options(OptionList *options, int location)
{
	static const char *const renamed[][2] = {
		{"PRIMARY_ZONE", "zone"},
		{"STORAGE_PROFILE", "storage_profile"},
		{"PARTITIONS", "partitions"},
	};
	List *result = list_make1(table_option("any_case", "true", location));

	if (option_is(options, "ENCRYPTED", "true"))
		option_refuse(options, "ENCRYPTED",
					  "Leave it out, and keep the nodes' data on encrypted file systems.");

	for (int i = 0; i < lengthof(renamed); i++)
		if (option_text(options, renamed[i][0]))
			result = lappend(
				result, table_option(renamed[i][1], option_text(options, renamed[i][0]), location));
	result = list_concat(result, translate_copies(options, location));
	result = list_concat(result, translate_key(options, location));
	return list_concat(result, options_notice(options));
}

/* (MIN STALE ROWS n, STALE ROWS FRACTION f) says when to analyze, as PostgreSQL's options do. */
static List *
read_staleness(Reader *reader)
{
	List *options = NIL;

	expect_symbol(reader, '(');
	do
	{
		int location = peek(reader, 0)->start;
		bool rows = accept_words(reader, "min stale rows");
		char *name = rows ? "autovacuum_analyze_threshold" : "autovacuum_analyze_scale_factor";

		if (!rows)
			expect_words(reader, "stale rows fraction");
		options = lappend(
			options,
			makeDefElem(name,
						(Node *) makeString(pstrdup(expect_token(reader, TOKEN_NUMBER)->value)),
						location));
	} while (accept_symbol(reader, ','));
	expect_symbol(reader, ')');
	return options;
}

bool
at_ignite_options(const Reader *reader)
{
	const Token *token = peek(reader, 0);

	if (symbol_at(reader, 0, '('))
		return (word_at(reader, 1, "min") && word_at(reader, 2, "stale")) ||
			   (word_at(reader, 1, "stale") && word_at(reader, 2, "rows"));
	return token->kind == TOKEN_QUOTED || token->kind == TOKEN_STRING ||
		   (token->kind == TOKEN_WORD && symbol_at(reader, 1, '='));
}

List *
read_ignite_options(Reader *reader, Translation *translation, int location)
{
	OptionList *options = options_create(reader->text, kinds, spelling_hint);

	if (symbol_at(reader, 0, '('))
		return read_staleness(reader);

	if (symbol_at(reader, 1, '='))
		read_assignments(reader, options);
	else if (reader->text[peek(reader, 0)->start] == '"')
		read_quoted_list(reader, options);
	else
		syntax_error(reader, spelling_hint);

	/* Ignite 3's keys leave a table in the default zone. */
	translation->needs_zone |=
		!option_text(options, "COLOCATION_COLUMNS") && !option_text(options, "STORAGE_PROFILE");
	return translate_options(options, location);
}
