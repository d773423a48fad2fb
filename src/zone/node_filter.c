/*
 * node_filter.c
 *	  Which nodes a zone's filter admits, by their attributes.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "zone/node_filter.h"
#include "zone/node_filter_syntax.h"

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
