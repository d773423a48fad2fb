/*
 * dialect_options.c
 *	  The keys and values that Ignite and SnappyData put after CREATE TABLE.
 *
 * Each dialect has a table of its keys.  Its list is first read and checked
 * against that table, and then translated into options named colocate.*.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"

#include "base/grammar/internal.h"

typedef struct OptionKind
{
	const char *name;	/* in upper case; NULL ends an array */
	const char *alias;	/* or NULL */
	bool ignored;		/* means nothing here, as a NOTICE will say */
	const char *values; /* "A, B, C", in any letter case; NULL for any text */
} OptionKind;

#define BOOLEAN_VALUES "TRUE, FALSE"

typedef struct Option
{
	const OptionKind *kind;
	const char *value;
	int location;
	bool ignored;
} Option;

typedef struct OptionList
{
	const char *text; /* locations are offsets in this */
	const OptionKind *kinds;
	const char *hint; /* comes with an unknown key */
	List *given;	  /* no longer than the array of kinds */
} OptionList;

/* A copy without the white space at its ends. */
static char *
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

/* Takes off one pair of single, double or back quotes. */
static char *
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

/* "a, B" as the value of colocate.by, with each name's letter case kept. */
static char *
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

static OptionList *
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

/* Refuses an unknown or repeated key, and a bad value.  A boolean without a value is true. */
static void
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

/* This and the next two return NULL, false or -1 for an option that is not given. */
static const char *
option_text(const OptionList *list, const char *name)
{
	const Option *option = find_option(list, name);

	return option ? option->value : NULL;
}

static bool
option_is(const OptionList *list, const char *name, const char *value)
{
	const Option *option = find_option(list, name);

	return option && pg_strcasecmp(option->value, value) == 0;
}

static int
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

/* Makes an option mean nothing, beside the others that are given. */
static void
option_ignore(OptionList *list, const char *name)
{
	Option *option = find_option(list, name);

	if (option)
		option->ignored = true;
}

/* This and the next raise an error if the option is given.  This is for what is not built. */
static void
option_refuse(const OptionList *list, const char *name, const char *hint)
{
	const Option *option = find_option(list, name);

	if (option)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table option %s is not supported", name), errhint("%s", hint),
				offset_errposition(list->text, option->location));
}

static void
option_forbid(const OptionList *list, const char *name, const char *condition)
{
	const Option *option = find_option(list, name);

	if (option)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("table option %s cannot be given %s", name, condition),
				offset_errposition(list->text, option->location));
}

/* A DefElem with a NOTICE about the ignored options, in a list; or NIL. */
static List *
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

/* The WITH clauses of Ignite 2 and Ignite 3 */

/* Far more than a cluster has nodes. */
#define MAX_COPIES 65535

static const OptionKind ignite_kinds[] = {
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

static const char *const ignite_hint =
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
					errhint("%s", ignite_hint),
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
	OptionList *options = options_create(reader->text, ignite_kinds, ignite_hint);

	if (symbol_at(reader, 0, '('))
		return read_staleness(reader);

	if (symbol_at(reader, 1, '='))
		read_assignments(reader, options);
	else if (reader->text[peek(reader, 0)->start] == '"')
		read_quoted_list(reader, options);
	else
		syntax_error(reader, ignite_hint);

	/* Ignite 3's keys leave a table in the default zone. */
	translation->needs_zone |=
		!option_text(options, "COLOCATION_COLUMNS") && !option_text(options, "STORAGE_PROFILE");
	return translate_options(options, location);
}

/* SnappyData's USING ROW, USING COLUMN and OPTIONS */

#define MAX_BUCKETS 1024
#define MAX_REDUNDANCY 3

static const OptionKind snappy_kinds[] = {
	{"PARTITION_BY"},
	{"COLOCATE_WITH"},
	{"BUCKETS"},
	{"REDUNDANCY"},
	{"REPLICATE", .values = BOOLEAN_VALUES},
	{"EXPIRE"},
	{"PERSISTENCE", "PERSISTENT", .ignored = true,
	 .values = "SYNC, SYNCHRONOUS, ASYNC, ASYNCHRONOUS, NONE"},
	{"DISKSTORE", .ignored = true},
	{"EVICTION_BY", .ignored = true},
	{"OVERFLOW", .ignored = true, .values = BOOLEAN_VALUES},
	{"KEY_COLUMNS", .ignored = true},
	{"COLUMN_BATCH_SIZE", .ignored = true},
	{"COLUMN_MAX_DELTA_ROWS", .ignored = true},
	{"COMPRESSION", .ignored = true},
	{"COMPRESSION_CODEC", .ignored = true},
	{"SERVER_GROUPS", .ignored = true},
	{"RECOVERYDELAY", .ignored = true},
	{"MAXPARTSIZE", .ignored = true},
	{"PARTITIONER", .ignored = true},
	{NULL},
};

static const char *const snappy_hint =
	"Write OPTIONS (PARTITION_BY 'column', COLOCATE_WITH 'table', BUCKETS '25', REDUNDANCY '1').";

/* ([key [=] 'value' [, ...]]) */
static void
read_list(Reader *reader, OptionList *options)
{
	if (!accept_symbol(reader, '('))
		syntax_error(reader, snappy_hint);
	if (accept_symbol(reader, ')'))
		return;
	do
	{
		const Token *key = peek(reader, 0);
		TokenKind kind;

		if (key->kind == TOKEN_END || key->kind == TOKEN_OTHER)
			syntax_error(reader, snappy_hint);
		expect_token(reader, key->kind);
		accept_symbol(reader, '=');

		kind = peek(reader, 0)->kind;
		if (kind != TOKEN_STRING && kind != TOKEN_NUMBER)
			syntax_error(reader, snappy_hint);
		options_add(options, key->value, expect_token(reader, kind)->value, key->start);
	} while (accept_symbol(reader, ','));
	if (!accept_symbol(reader, ')'))
		syntax_error(reader, snappy_hint);
}

static List *
translate_replicated(OptionList *options, int location)
{
	option_forbid(options, "PARTITION_BY", "for a replicated table");
	option_forbid(options, "BUCKETS", "without PARTITION_BY");
	option_ignore(options, "REDUNDANCY");
	return list_make1(table_option("replicas", "all", location));
}

static List *
translate_partitioned(const OptionList *options, int location)
{
	const char *key = option_text(options, "PARTITION_BY");
	const char *partner = option_text(options, "COLOCATE_WITH");
	int buckets = option_number(options, "BUCKETS", 1, MAX_BUCKETS);
	int redundancy = option_number(options, "REDUNDANCY", 0, MAX_REDUNDANCY);
	List *result = list_make2(table_option("any_case", "true", location),
							  table_option("by_hash", "true", location));

	if (key && !option_is(options, "PARTITION_BY", "primary key"))
		result = lappend(result, table_option("by", column_list(key), location));
	if (partner)
		result = lappend(result, table_option("with", partner, location));
	if (buckets >= 0)
		result = lappend(result, table_option("partitions", psprintf("%d", buckets), location));
	if (redundancy >= 0)
		result =
			lappend(result, table_option("replicas", psprintf("%d", redundancy + 1), location));
	return result;
}

/* Starts after USING ROW, USING COLUMN or OPTIONS.  The last alone makes a ROW table. */
List *
read_snappy_options(Reader *reader, Translation *translation, int location)
{
	OptionList *options = options_create(reader->text, snappy_kinds, snappy_hint);
	bool columnar = word_at(reader, -1, "column");
	bool replicated;
	List *result;

	if (word_at(reader, -1, "options") || accept_words(reader, "options"))
		read_list(reader, options);
	option_refuse(options, "EXPIRE", "Leave it out, and delete old rows with a scheduled job.");

	if (!option_text(options, "PARTITION_BY"))
		option_forbid(options, "COLOCATE_WITH", "without PARTITION_BY");
	replicated = option_text(options, "REPLICATE")
					 ? option_is(options, "REPLICATE", "true")
					 : !columnar && !option_text(options, "PARTITION_BY");
	result = replicated ? translate_replicated(options, location)
						: translate_partitioned(options, location);

	if (columnar)
		result = lappend(result, table_notice("a COLUMN table is stored as rows"));
	translation->needs_zone = true;
	return list_concat(result, options_notice(options));
}
