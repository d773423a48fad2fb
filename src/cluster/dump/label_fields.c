/*
 * label_fields.c
 *	  Reads the members of a label, and refuses those of the wrong shape.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "cluster/dump/internal.h"

static void
refuse_label(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid security label for provider \"colocate\""), errdetail("%s", detail),
			errhint("These labels are written by pg_dump. Use colocate.distribute() instead."));
}

JsonbContainer *
label_parse(const char *text)
{
	Jsonb *label =
		text ? DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text))) : NULL;

	if (!label || !JB_ROOT_IS_OBJECT(label))
		refuse_label("It must be a JSON object.");
	return &label->root;
}

static JsonbValue *
field(JsonbContainer *object, const char *name)
{
	return getKeyJsonValueFromContainer(object, name, (int) strlen(name), NULL);
}

static char *
as_text(const JsonbValue *value, const char *name)
{
	if (value && value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value && value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	refuse_label(psprintf("It needs a string or a number in \"%s\".", name));
	pg_unreachable();
}

char *
field_text(JsonbContainer *object, const char *name, bool required)
{
	const JsonbValue *value = field(object, name);

	return value || required ? as_text(value, name) : NULL;
}

static List *
elements(JsonbContainer *object, const char *name)
{
	const JsonbValue *array = field(object, name);
	List *values = NIL;

	if (!array || array->type != jbvBinary || !JsonContainerIsArray(array->val.binary.data) ||
		JsonContainerSize(array->val.binary.data) == 0)
		refuse_label(psprintf("It needs an array that is not empty in \"%s\".", name));
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
		values = lappend(values, getIthJsonbValueFromContainer(array->val.binary.data, i));
	return values;
}

List *
field_texts(JsonbContainer *object, const char *name)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, elements(object, name))
		texts = lappend(texts, as_text(lfirst(cell), name));
	return texts;
}

List *
field_objects(JsonbContainer *object, const char *name)
{
	List *values = field(object, name) ? elements(object, name) : NIL;
	List *objects = NIL;
	ListCell *cell;

	foreach (cell, values)
	{
		const JsonbValue *value = lfirst(cell);

		if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
			refuse_label(psprintf("It needs objects in \"%s\".", name));
		objects = lappend(objects, value->val.binary.data);
	}
	return objects;
}
