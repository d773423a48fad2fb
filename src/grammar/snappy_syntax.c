/*
 * snappy_syntax.c
 *	  SnappyData's USING ROW, USING COLUMN and OPTIONS on CREATE TABLE.
 */
#include "postgres.h"

#include "grammar/option_list.h"
#include "grammar/syntax.h"

#define MAX_BUCKETS 1024
#define MAX_REDUNDANCY 3

static const OptionKind kinds[] = {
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

static const char *const spelling_hint =
	"Write OPTIONS (PARTITION_BY 'column', COLOCATE_WITH 'table', BUCKETS '25', REDUNDANCY '1').";

/* ([key [=] 'value' [, ...]]) */
static void
read_list(Reader *reader, OptionList *options)
{
	if (!accept_symbol(reader, '('))
		syntax_error(reader, spelling_hint);
	if (accept_symbol(reader, ')'))
		return;
	do
	{
		const Token *key = peek(reader, 0);
		TokenKind kind;

		if (key->kind == TOKEN_END || key->kind == TOKEN_OTHER)
			syntax_error(reader, spelling_hint);
		expect_token(reader, key->kind);
		accept_symbol(reader, '=');

		kind = peek(reader, 0)->kind;
		if (kind != TOKEN_STRING && kind != TOKEN_NUMBER)
			syntax_error(reader, spelling_hint);
		options_add(options, key->value, expect_token(reader, kind)->value, key->start);
	} while (accept_symbol(reader, ','));
	if (!accept_symbol(reader, ')'))
		syntax_error(reader, spelling_hint);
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
	OptionList *options = options_create(reader->text, kinds, spelling_hint);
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
