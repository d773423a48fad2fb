/*
 * zone_options.c
 *	  The values of a zone's options.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/value.h"
#include "utils/builtins.h"

#include "catalog/catalog_cache.h"
#include "ddl/zone_options.h"

/* How Ignite stores a timer that is OFF, and the filter that every node passes. */
#define ANY_NODE "$..*"

static int
parse_count(const char *option, const char *value, int limit, const char *hint)
{
	char *end;
	long count;

	errno = 0;
	count = strtol(value, &end, 10);
	if (errno != 0 || end == value || *end != '\0' || count < 1 || count > limit)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for zone option \"%s\": \"%s\"", option, value),
				errhint("%s", hint));
	return (int) count;
}

static void
ignore_option(const char *name, const char *detail)
{
	ereport(NOTICE, errmsg("zone option \"%s\" has no effect", name), errdetail("%s", detail));
}

static void
refuse_value(const char *name, const char *value, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("zone option \"%s\" cannot be \"%s\"", name, value), errdetail("%s", detail),
			errhint("Leave it out."));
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

static bool
is_timer(const char *name)
{
	return strcmp(name, "data_nodes_auto_adjust") == 0 ||
		   strcmp(name, "data_nodes_auto_adjust_scale_up") == 0 ||
		   strcmp(name, "data_nodes_auto_adjust_scale_down") == 0;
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
	else if (strcmp(name, "data_nodes_filter") == 0)
	{
		if (strcmp(value, ANY_NODE) != 0)
			refuse_value(name, value, "A zone cannot be limited to some of the nodes.");
	}
	else if (is_timer(name))
	{
		if (strcmp(value, "2147483647") != 0)
			refuse_value(name, value, "Partitions never move by a timer.");
	}
	else
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized zone option \"%s\"", name),
				errhint("The options are PARTITIONS, REPLICAS and STORAGE_PROFILES."));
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
