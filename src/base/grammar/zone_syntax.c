/*
 * zone_syntax.c
 *	  CREATE, ALTER and DROP ZONE, which become calls of colocate.zone_ddl().
 *
 * Both spellings of a zone's options become the same keys and values.  Which
 * values are valid is for that procedure to say.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"

#include "base/grammar/internal.h"

/* How Ignite stores a timer that is OFF. */
#define TIMER_OFF "2147483647"

#define SCALE_UP_KEY "data_nodes_auto_adjust_scale_up"
#define SCALE_DOWN_KEY "data_nodes_auto_adjust_scale_down"

/* An option, and how the parenthesised spelling has it. */
typedef struct Phrase
{
	const char *words;	/* NULL if it can only be written as key = value */
	const char *key;	/* its name in zone_options.c */
	TokenKind argument; /* TOKEN_END if the words imply the value */
	const char *value;
} Phrase;

/* The first that matches is taken. */
static const Phrase phrases[] = {
	{"partitions", "partitions", TOKEN_NUMBER},
	{"replicas all", "replicas", TOKEN_END, "all"},
	{"replicas", "replicas", TOKEN_NUMBER},
	{"quorum size", "quorum_size", TOKEN_NUMBER},
	{"nodes filter", "data_nodes_filter", TOKEN_STRING},
	{"auto scale up off", SCALE_UP_KEY, TOKEN_END, TIMER_OFF},
	{"auto scale up", SCALE_UP_KEY, TOKEN_NUMBER},
	{"auto scale down off", SCALE_DOWN_KEY, TOKEN_END, TIMER_OFF},
	{"auto scale down", SCALE_DOWN_KEY, TOKEN_NUMBER},
	{"consistency mode", "consistency_mode", TOKEN_STRING},
	{"distribution algorithm", "distribution_algorithm", TOKEN_STRING},
	{NULL, "storage_profiles"},
	{NULL, "data_nodes_auto_adjust"},
};

static const char *const spelling_hint =
	"Write zone options as WITH PARTITIONS = 25, REPLICAS = 2 or as (PARTITIONS 25, REPLICAS 2).";

static Node *
cast_to(Node *value, char *type, bool array)
{
	TypeCast *cast = makeNode(TypeCast);

	cast->arg = value;
	cast->typeName =
		makeTypeNameFromNameList(list_make2(makeString("pg_catalog"), makeString(type)));
	if (array)
		cast->typeName->arrayBounds = list_make1(makeInteger(-1));
	cast->location = -1;
	return (Node *) cast;
}

static Node *
literal(const char *value)
{
	A_Const *constant = makeNode(A_Const);

	constant->val.sval = *makeString(pstrdup(value));
	constant->location = -1;
	return (Node *) constant;
}

static List *
add_option(List *options, const char *key, const char *value)
{
	return lappend(lappend(options, literal(key)), literal(value));
}

/* The types are spelled out, so that no other procedure of that name can match better. */
static Node *
zone_ddl_call(const char *action, const char *zone, bool if_flag, List *options, int location)
{
	CallStmt *call = makeNode(CallStmt);
	A_ArrayExpr *array = makeNode(A_ArrayExpr);
	List *arguments;

	array->elements = options;
	array->location = -1;
	arguments =
		list_make4(cast_to(literal(action), "text", false), cast_to(literal(zone), "text", false),
				   cast_to(literal(if_flag ? "true" : "false"), "bool", false),
				   cast_to((Node *) array, "text", true));
	call->funccall = makeFuncCall(list_make2(makeString("colocate"), makeString("zone_ddl")),
								  arguments, COERCE_EXPLICIT_CALL, location);
	return (Node *) call;
}

const char *
zone_statement_tag(const Node *statement)
{
	const FuncCall *call = IsA(statement, CallStmt) ? ((CallStmt *) statement)->funccall : NULL;
	const TypeCast *action = call && call->args ? linitial(call->args) : NULL;
	const char *name;

	/* A CALL that the user wrote has locations, and one from zone_ddl_call() has none. */
	if (!action || !IsA(action, TypeCast) || !IsA(action->arg, A_Const) ||
		((A_Const *) action->arg)->location >= 0 ||
		strcmp(strVal(llast(call->funcname)), "zone_ddl") != 0)
		return NULL;
	name = ((A_Const *) action->arg)->val.sval.sval;
	if (strcmp(name, "create") == 0)
		return "CREATE ZONE";
	return strcmp(name, "drop") == 0 ? "DROP ZONE" : "ALTER ZONE";
}

bool
zone_name_at(const Reader *reader, int distance)
{
	return name_at(reader, distance) || word_at(reader, distance, "default");
}

/* Zones belong to no schema.  As in Ignite, a qualifier is allowed and means nothing. */
const char *
expect_zone_name(Reader *reader)
{
	/* The built-in zone's name is a reserved word, and in mixed case. */
	if (accept_words(reader, "default"))
		return "Default";
	return llast(expect_qualified_name(reader));
}

static const char *
expect_key(Reader *reader)
{
	int location = peek(reader, 0)->start;
	const char *key = expect_name(reader);

	for (int i = 0; i < lengthof(phrases); i++)
		if (pg_strcasecmp(key, phrases[i].key) == 0)
			return phrases[i].key;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized zone option \"%s\"", key),
			errhint("The options are PARTITIONS, REPLICAS, STORAGE_PROFILES, DATA_NODES_FILTER, "
					"DATA_NODES_AUTO_ADJUST_SCALE_UP and DATA_NODES_AUTO_ADJUST_SCALE_DOWN."),
			offset_errposition(reader->text, location));
}

/* key = value [, ...], also in the parentheses that PostgreSQL's WITH has */
static List *
read_assignments(Reader *reader)
{
	bool parenthesised = accept_symbol(reader, '(');
	List *options = NIL;

	do
	{
		const char *key = expect_key(reader);

		if (!accept_symbol(reader, '='))
			syntax_error(reader, spelling_hint);
		options = add_option(options, key, expect_value(reader));
	} while (accept_symbol(reader, ','));

	if (parenthesised)
		expect_symbol(reader, ')');
	return options;
}

static List *
read_phrase(Reader *reader, List *options)
{
	if (accept_words(reader, "auto scale off"))
		return add_option(add_option(options, SCALE_UP_KEY, TIMER_OFF), SCALE_DOWN_KEY, TIMER_OFF);

	for (int i = 0; i < lengthof(phrases); i++)
	{
		const Phrase *phrase = &phrases[i];

		if (phrase->words == NULL || !accept_words(reader, phrase->words))
			continue;
		if (phrase->argument == TOKEN_END)
			return add_option(options, phrase->key, phrase->value);
		if (peek(reader, 0)->kind == phrase->argument)
			return add_option(options, phrase->key, expect_token(reader, phrase->argument)->value);
		break;
	}
	syntax_error(reader, spelling_hint);
	pg_unreachable();
}

/* ['name' [, ...]], as one string with commas */
static char *
read_profiles(Reader *reader)
{
	StringInfoData profiles;

	if (!accept_symbol(reader, '['))
		syntax_error(reader, "Write STORAGE PROFILES ['default'].");

	initStringInfo(&profiles);
	appendStringInfoString(&profiles, expect_token(reader, TOKEN_STRING)->value);
	while (accept_symbol(reader, ','))
		appendStringInfo(&profiles, ",%s", expect_token(reader, TOKEN_STRING)->value);
	expect_symbol(reader, ']');
	return profiles.data;
}

/* [(option [, ...])] [STORAGE PROFILES [...]] */
static List *
read_phrases(Reader *reader)
{
	List *options = NIL;

	if (accept_symbol(reader, '('))
	{
		do
			options = read_phrase(reader, options);
		while (accept_symbol(reader, ','));
		expect_symbol(reader, ')');
	}
	if (accept_words(reader, "storage"))
	{
		expect_words(reader, "profiles");
		options = add_option(options, "storage_profiles", read_profiles(reader));
	}
	return options;
}

void
translate_create_zone(Reader *reader, Translation *translation)
{
	bool if_not_exists = accept_words(reader, "if not exists");
	const char *zone = expect_zone_name(reader);
	List *options = accept_words(reader, "with") ? read_assignments(reader) : read_phrases(reader);

	if (peek(reader, 0)->kind != TOKEN_END)
		syntax_error(reader, spelling_hint);
	replace_statement(translation, reader,
					  zone_ddl_call("create", zone, if_not_exists, options, translation->start));
}

/* key = value [, ...], (option [, ...]) or one option */
static List *
read_changes(Reader *reader)
{
	bool parenthesised = symbol_at(reader, 0, '(');

	if (symbol_at(reader, parenthesised ? 2 : 1, '='))
		return read_assignments(reader);
	return parenthesised ? read_phrases(reader) : read_phrase(reader, NIL);
}

void
translate_alter_zone(Reader *reader, Translation *translation)
{
	bool if_exists = accept_words(reader, "if exists");
	const char *zone = expect_zone_name(reader);
	const char *action = "alter";
	List *options = NIL;

	if (accept_words(reader, "rename to"))
	{
		action = "rename";
		options = add_option(NIL, "name", expect_name(reader));
	}
	else if (accept_words(reader, "set default"))
		action = "set default";
	else if (accept_words(reader, "set"))
		options = read_changes(reader);
	else
		syntax_error(reader, "Write RENAME TO name, SET DEFAULT or SET (option, ...).");

	expect_end(reader);
	replace_statement(translation, reader,
					  zone_ddl_call(action, zone, if_exists, options, translation->start));
}

void
translate_drop_zone(Reader *reader, Translation *translation)
{
	bool if_exists = accept_words(reader, "if exists");
	const char *zone = expect_zone_name(reader);

	expect_end(reader);
	replace_statement(translation, reader,
					  zone_ddl_call("drop", zone, if_exists, NIL, translation->start));
}
