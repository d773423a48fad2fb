/*
 * etcd_json.c
 *	  JSON as etcd's gateway writes it.
 *
 * jsonb would be shorter, but before PostgreSQL 16 its input cannot fail without
 * an error.  Neither can the decoding of escapes, which no field that we use has.
 */
#include "postgres.h"

#include "common/base64.h"
#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "base/util/compat.h"
#include "cluster/etcd/internal.h"

#define MAX_DEPTH 16

static bool
opens(const JsonLexContext *lex)
{
	return lex->token_type == JSON_TOKEN_OBJECT_START || lex->token_type == JSON_TOKEN_ARRAY_START;
}

static bool
closes(const JsonLexContext *lex)
{
	return lex->token_type == JSON_TOKEN_OBJECT_END || lex->token_type == JSON_TOKEN_ARRAY_END;
}

/* The parser raises an error when it runs out of stack. */
static bool
is_shallow(char *text)
{
	JsonLexContext *lex = json_lexer(text);
	int depth = 0;

	while (depth <= MAX_DEPTH && json_lex(lex) == JSON_SUCCESS)
	{
		if (lex->token_type == JSON_TOKEN_END)
			return true;
		depth += opens(lex) - closes(lex);
	}
	return false;
}

/* Reads the value that starts at the current token, of a text known to be well formed. */
static EtcdJson *
read_value(JsonLexContext *lex)
{
	EtcdJson *value = palloc0(sizeof(EtcdJson));
	bool is_object = lex->token_type == JSON_TOKEN_OBJECT_START;

	if (opens(lex))
	{
		(void) json_lex(lex);
		while (!closes(lex))
		{
			char *name = NULL;
			EtcdJson *child;

			if (is_object)
			{
				name = read_value(lex)->text;
				(void) json_lex(lex);
			}
			child = read_value(lex);
			child->name = name;
			value->children = lappend(value->children, child);
			if (lex->token_type == JSON_TOKEN_COMMA)
				(void) json_lex(lex);
		}
	}
	else
	{
		int quote = lex->token_type == JSON_TOKEN_STRING;

		value->text = pnstrdup(lex->token_start + quote,
							   lex->token_terminator - lex->token_start - 2 * quote);
	}
	(void) json_lex(lex);
	return value;
}

EtcdJson *
etcd_json_parse(char *text)
{
	JsonLexContext *lex;

	if (!is_shallow(text) || pg_parse_json(json_lexer(text), &nullSemAction) != JSON_SUCCESS)
		return NULL;
	lex = json_lexer(text);
	(void) json_lex(lex);
	return read_value(lex);
}

EtcdJson *
etcd_json_field(const EtcdJson *object, const char *name)
{
	ListCell *cell;

	if (object == NULL)
		return NULL;
	foreach (cell, object->children)
	{
		EtcdJson *child = lfirst(cell);

		if (child->name != NULL && strcmp(child->name, name) == 0)
			return child;
	}
	return NULL;
}

char *
etcd_json_text(const EtcdJson *object, const char *name)
{
	EtcdJson *field = etcd_json_field(object, name);

	return field ? field->text : NULL;
}

bool
etcd_json_int64(const EtcdJson *object, const char *name, int64 *value)
{
	EtcdJson *field = etcd_json_field(object, name);
	char *end;

	*value = 0;
	if (field == NULL)
		return true;
	if (field->text == NULL)
		return false;
	errno = 0;
	*value = strtoi64(field->text, &end, 10);
	return errno == 0 && end != field->text && *end == '\0';
}

bool
etcd_json_bytes(const EtcdJson *object, const char *name, char **value)
{
	EtcdJson *field = etcd_json_field(object, name);
	const char *encoded = field ? field->text : "";
	int length;

	if (encoded == NULL)
		return false;
	length = strlen(encoded);
	*value = palloc0(length + 1);
	length = pg_b64_decode(encoded, length, (void *) *value, length);
	return length >= 0 && strlen(*value) == length;
}

char *
etcd_base64(const char *text)
{
	int length = strlen(text);
	int room = pg_b64_enc_len(length);
	char *encoded = palloc0(room + 1);

	if (pg_b64_encode((const void *) text, length, encoded, room) < 0)
		elog(ERROR, "could not encode a key or value for etcd");
	return encoded;
}
