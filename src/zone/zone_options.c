/*
 * zone_options.c
 *	  The values of a zone's options.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/value.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "catalog/catalog_cache.h"
#include "zone/zone_options.h"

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

static int
parse_count(const char *option, const char *value, int limit, const char *hint)
{
	return parse_number(option, value, 1, limit, hint);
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

static char *
parse_filter(const char *value)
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
	return pnstrdup(value, length);
}

static void
ignore_option(const char *name, const char *detail)
{
	ereport(NOTICE, errmsg("zone option \"%s\" has no effect", name), errdetail("%s", detail));
}

static void
check_consistency_mode(const char *name, const char *value)
{
	if (pg_strcasecmp(value, "HIGH_AVAILABILITY") == 0)
		ignore_option(name, "Every zone is strongly consistent.");
	else if (pg_strcasecmp(value, "STRONG_CONSISTENCY") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for zone option \"%s\": \"%s\"", name, value),
				errhint("Give 'STRONG_CONSISTENCY' or 'HIGH_AVAILABILITY'."));
}

/* Ignite's options that a zone does not store. */
static void
check_other_option(const char *name, const char *value)
{
	if (strcmp(name, "consistency_mode") == 0)
		check_consistency_mode(name, value);
	else if (strcmp(name, "quorum_size") == 0)
	{
		parse_count(name, value, REPLICAS_ALL, "Give a positive whole number.");
		ignore_option(name, "A commit waits for every replica that is in sync.");
	}
	else if (strcmp(name, "distribution_algorithm") == 0)
		ignore_option(name, "Partitions are spread evenly over the nodes.");
	else
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized zone option \"%s\"", name),
			errhint("The options are PARTITIONS, REPLICAS, STORAGE_PROFILES, DATA_NODES_FILTER, "
					"DATA_NODES_AUTO_ADJUST_SCALE_UP and DATA_NODES_AUTO_ADJUST_SCALE_DOWN."));
}

void
zone_option_set(ZoneOptions *options, const char *name, const char *value)
{
	if (strcmp(name, "partitions") == 0)
		options->partitions =
			parse_count(name, value, MAX_PARTITIONS,
						psprintf("Give a whole number from 1 to %d.", MAX_PARTITIONS));
	else if (strcmp(name, "replicas") == 0)
		options->replicas =
			pg_strcasecmp(value, "all") == 0
				? REPLICAS_ALL
				: parse_count(name, value, REPLICAS_ALL, "Give a positive whole number, or ALL.");
	else if (strcmp(name, "storage_profiles") == 0)
		options->storage_profiles = value;
	else if (strcmp(name, "data_nodes_filter") == 0)
		options->nodes_filter = parse_filter(value);
	else if (strcmp(name, "data_nodes_auto_adjust_scale_up") == 0)
		set_timer(&options->scale_up, name, value);
	else if (strcmp(name, "data_nodes_auto_adjust_scale_down") == 0)
		set_timer(&options->scale_down, name, value);
	else if (strcmp(name, "data_nodes_auto_adjust") == 0)
	{
		set_timer(&options->scale_up, name, value);
		set_timer(&options->scale_down, name, value);
	}
	else
		check_other_option(name, value);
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
