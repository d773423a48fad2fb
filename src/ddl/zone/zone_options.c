/*
 * zone_options.c
 *	  The values of a zone's options.
 *
 * Statements, function calls and restored dumps all set them through the table
 * known_options.  An option's spelling in CREATE ZONE is a row of "phrases" in
 * zone_syntax.c.  One that is stored is a column of colocate.zone, which
 * write_options() writes, find_zone() reads, and a dump carries in a label.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/value.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "base/catalog/catalog.h"
#include "ddl/zone/internal.h"

/* The background worker may evaluate a filter several times a second. */
#define MAX_FILTER_LENGTH 4096

static int
parse_number(const char *option, const char *value, int least, int limit, const char *hint)
{
	char *end;
	long number;

	errno = 0;
	number = strtol(value, &end, 10);
	if (errno != 0 || end == value || *end != '\0' || number < least || number > limit)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for zone option \"%s\": \"%s\"", option, value),
				errhint("%s", hint));
	return (int) number;
}

static void
set_timer(const char **timer, const char *option, const char *value)
{
	int seconds =
		pg_strcasecmp(value, "off") == 0
			? TIMER_OFF
			: parse_number(option, value, 0, TIMER_OFF, "Give a whole number of seconds, or OFF.");

	if (*timer)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("zone option \"data_nodes_auto_adjust\" cannot be given with another timer"),
				errhint("It sets both timers. Give it alone, or give the timers one by one."));
	*timer = psprintf("%d", seconds);
}

static void
set_partitions(ZoneOptions *options, const char *name, const char *value)
{
	options->partitions =
		parse_number(name, value, 1, MAX_PARTITIONS,
					 psprintf("Give a whole number from 1 to %d.", MAX_PARTITIONS));
}

static void
set_replicas(ZoneOptions *options, const char *name, const char *value)
{
	options->replicas =
		pg_strcasecmp(value, "all") == 0
			? REPLICAS_ALL
			: parse_number(name, value, 1, REPLICAS_ALL, "Give a positive whole number, or ALL.");
}

static void
set_profiles(ZoneOptions *options, const char *name, const char *value)
{
	options->storage_profiles = value;
}

static void
set_filter(ZoneOptions *options, const char *name, const char *value)
{
	size_t length;

	while (scanner_isspace(*value))
		value++;
	length = strlen(value);
	while (length > 0 && scanner_isspace(value[length - 1]))
		length--;
	if (length > MAX_FILTER_LENGTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a zone's node filter cannot be longer than %d bytes", MAX_FILTER_LENGTH),
				errhint("Give the nodes an attribute in common, and filter by that."));
	options->nodes_filter = pnstrdup(value, length);
}

static void
set_scale_up(ZoneOptions *options, const char *name, const char *value)
{
	set_timer(&options->scale_up, name, value);
}

static void
set_scale_down(ZoneOptions *options, const char *name, const char *value)
{
	set_timer(&options->scale_down, name, value);
}

static void
set_both_timers(ZoneOptions *options, const char *name, const char *value)
{
	set_scale_up(options, name, value);
	set_scale_down(options, name, value);
}

static void
ignore_option(const char *name, const char *detail)
{
	ereport(NOTICE, errmsg("zone option \"%s\" has no effect", name), errdetail("%s", detail));
}

static void
ignore_consistency_mode(ZoneOptions *options, const char *name, const char *value)
{
	if (pg_strcasecmp(value, "HIGH_AVAILABILITY") == 0)
		ignore_option(name, "Every zone is strongly consistent.");
	else if (pg_strcasecmp(value, "STRONG_CONSISTENCY") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for zone option \"%s\": \"%s\"", name, value),
				errhint("Give 'STRONG_CONSISTENCY' or 'HIGH_AVAILABILITY'."));
}

static void
ignore_quorum_size(ZoneOptions *options, const char *name, const char *value)
{
	(void) parse_number(name, value, 1, REPLICAS_ALL, "Give a positive whole number.");
	ignore_option(name, "A commit waits for every replica that is in sync.");
}

static void
ignore_algorithm(ZoneOptions *options, const char *name, const char *value)
{
	ignore_option(name, "Partitions are spread evenly over the nodes.");
}

static const struct
{
	const char *name;
	void (*set)(ZoneOptions *options, const char *name, const char *value);

	/* Which argument of colocate.create_zone() and alter_zone() it is; 0 if none. */
	int create_argument;
	int alter_argument;
	bool is_text; /* otherwise that argument is an int4 */
} known_options[] = {
	{"partitions", set_partitions, 1},
	{"replicas", set_replicas, 2, 1},
	{"storage_profiles", set_profiles, 4, .is_text = true},
	{"data_nodes_filter", set_filter, 5, 2, .is_text = true},
	{"data_nodes_auto_adjust_scale_up", set_scale_up, 6, 3},
	{"data_nodes_auto_adjust_scale_down", set_scale_down, 7, 4},
	{"data_nodes_auto_adjust", set_both_timers},

	/* Ignite's options that a zone does not store. */
	{"consistency_mode", ignore_consistency_mode},
	{"quorum_size", ignore_quorum_size},
	{"distribution_algorithm", ignore_algorithm},
};

void
zone_option_set(ZoneOptions *options, const char *name, const char *value)
{
	for (int i = 0; i < lengthof(known_options); i++)
		if (strcmp(name, known_options[i].name) == 0)
		{
			known_options[i].set(options, name, value);
			return;
		}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized zone option \"%s\"", name),
			errhint("The options are PARTITIONS, REPLICAS, STORAGE_PROFILES, DATA_NODES_FILTER, "
					"DATA_NODES_AUTO_ADJUST_SCALE_UP and DATA_NODES_AUTO_ADJUST_SCALE_DOWN."));
}

ZoneOptions
zone_options_of_call(FunctionCallInfo fcinfo, bool creating)
{
	ZoneOptions options = {0};

	for (int i = 0; i < lengthof(known_options); i++)
	{
		int n = creating ? known_options[i].create_argument : known_options[i].alter_argument;

		if (n > 0 && !PG_ARGISNULL(n))
			known_options[i].set(&options, known_options[i].name,
								 known_options[i].is_text ? text_to_cstring(PG_GETARG_TEXT_PP(n))
														  : psprintf("%d", PG_GETARG_INT32(n)));
	}
	return options;
}

ZoneOptions
zone_options_parse(ArrayType *array)
{
	ZoneOptions options = {0};
	List *seen = NIL;
	Datum *items;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	if (count % 2 != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("zone options must come as pairs of name and value"));

	for (int i = 0; i < count; i += 2)
	{
		String *name = makeString(TextDatumGetCString(items[i]));

		if (list_member(seen, name))
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("zone option \"%s\" is given more than once", strVal(name)));
		seen = lappend(seen, name);
		zone_option_set(&options, strVal(name), TextDatumGetCString(items[i + 1]));
	}
	return options;
}
