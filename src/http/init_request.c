/*
 * init_request.c
 *	  Reads the body of a request to form the cluster.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "cluster/identity.h"
#include "http/init_request.h"

static bool
is_blank(const char *text)
{
	return text[strspn(text, " \t\n\r\f\v")] == '\0';
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static bool
has_name(List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

static JsonbContainer *
parse_object(const StringInfoData *body)
{
	char *text = pg_any_to_server(body->data, body->len, PG_UTF8);
	Jsonb *json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));

	if (!JB_ROOT_IS_OBJECT(json))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the body must be a JSON object"));
	return &json->root;
}

/* NULL if it is absent or null.  From here on, errors are blamed on this field. */
static JsonbValue *
take_field(JsonbContainer *object, const char *field, Response *response)
{
	JsonbValue *value = getKeyJsonValueFromContainer(object, field, strlen(field), NULL);

	response->error_field = field;
	return value != NULL && value->type != jbvNull ? value : NULL;
}

static char *
text_of(const JsonbValue *value)
{
	if (value == NULL || value->type != jbvString)
		return NULL;
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static char *
read_cluster_name(JsonbContainer *object, Response *response)
{
	char *name = text_of(take_field(object, "clusterName", response));

	if (name == NULL || is_blank(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("clusterName must be a string that is not blank"));
	check_cluster_name(name);
	return name;
}

/* It might turn on authentication, say, so it must not be passed over. */
static void
refuse_configuration(JsonbContainer *object, Response *response)
{
	const JsonbValue *value = take_field(object, "clusterConfiguration", response);

	if (value != NULL && (value->type != jbvString || !is_blank(text_of(value))))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("clusterConfiguration is not supported"),
				errhint("Use PostgreSQL's settings on each node."));
}

static List *
read_nodes(JsonbContainer *object, const char *field, List *known, Response *response)
{
	const JsonbValue *array = take_field(object, field, response);
	List *names = NIL;

	if (array == NULL)
		return NIL;
	if (array->type != jbvBinary || !JsonContainerIsArray(array->val.binary.data))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be an array", field));

	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		char *name = text_of(getIthJsonbValueFromContainer(array->val.binary.data, i));

		if (name == NULL || is_blank(name))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s must hold strings that are not blank", field));
		if (has_name(names, name))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s names node \"%s\" twice", field, name));
		if (!has_name(known, name))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("node \"%s\" is not in the physical topology", name),
					errhint("Check its name, that it runs, and its entry in colocate.seed_nodes."));
		names = lappend(names, name);
	}
	list_sort(names, compare_names);
	return names;
}

/* As Ignite chooses them. */
static List *
default_nodes(List *known)
{
	List *names = list_copy(known);

	list_sort(names, compare_names);
	return list_truncate(names, list_length(names) >= 5 ? 5 : 3);
}

InitRequest
init_request_read(const StringInfoData *body, List *known, Response *response)
{
	HttpStatus usual_status = response->error_status;
	JsonbContainer *object;
	InitRequest request;

	response->error_status = HTTP_BAD_REQUEST;
	object = parse_object(body);
	request.cluster_name = read_cluster_name(object, response);
	refuse_configuration(object, response);
	request.ms_nodes = read_nodes(object, "metaStorageNodes", known, response);
	request.cmg_nodes = read_nodes(object, "cmgNodes", known, response);
	response->error_status = usual_status;

	if (request.ms_nodes == NIL)
		request.ms_nodes = request.cmg_nodes != NIL ? request.cmg_nodes : default_nodes(known);
	if (request.cmg_nodes == NIL)
		request.cmg_nodes = request.ms_nodes;
	return request;
}
