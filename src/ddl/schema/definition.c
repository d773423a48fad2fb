/*
 * definition.c
 *	  Reads an object's definition from the catalog.
 *
 * table_definition.c and colocate.definition() write the statements that are peculiar to each kind
 * of object.  The owner, comments and privileges are added here.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ddl/schema/internal.h"
#include "network/codec/codec.h"

static const char *const definition_settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"array_nulls", "on"},
	{"bytea_output", "hex"},
	{"check_function_bodies", "off"},
	{"client_min_messages", "error"},
	{"datestyle", "ISO, YMD"},
	{"default_tablespace", ""},
	{"extra_float_digits", "3"},
	{"intervalstyle", "postgres"},
	{"jit", "off"},
	{"lc_monetary", "C"},
	{"quote_all_identifiers", "off"},
	{"standard_conforming_strings", "on"},
	{"timezone", "UTC"},
	{"transform_null_equals", "off"},
	{"xmloption", "content"},
};

SavedMode
definition_mode_enter(void)
{
	SavedMode state;

	GetUserIdAndSecContext(&state.user, &state.security_context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID,
						   state.security_context | SECURITY_LOCAL_USERID_CHANGE);
	state.guc_level = NewGUCNestLevel();
	for (int i = 0; i < lengthof(definition_settings); i++)
		set_config_option(definition_settings[i][0], definition_settings[i][1], PGC_SUSET,
						  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return state;
}

void
definition_mode_leave(SavedMode state)
{
	AtEOXact_GUC(false, state.guc_level);
	SetUserIdAndSecContext(state.user, state.security_context);
}

static Step *
step_make(int64 stage, const char *sql)
{
	Step *step = palloc0(sizeof(Step));

	step->stage = stage;
	step->sql = sql;
	return step;
}

static List *
steps_from_sql(const ObjectAddress *object)
{
	MemoryContext caller = CurrentMemoryContext;
	Oid types[] = {OIDOID, OIDOID};
	Datum args[] = {ObjectIdGetDatum(object->classId), ObjectIdGetDatum(object->objectId)};
	List *steps = NIL;

	SPI_connect();
	if (SPI_execute_with_args("SELECT stage, statement FROM colocate.definition($1, $2) "
							  "WHERE statement IS NOT NULL",
							  2, types, args, NULL, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not read the definition of %s", getObjectDescription(object, false));
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];
		bool isnull;
		Datum stage = SPI_getbinval(row, SPI_tuptable->tupdesc, 1, &isnull);

		steps = lappend(
			steps, step_make(DatumGetInt64(stage), SPI_getvalue(row, SPI_tuptable->tupdesc, 2)));
	}
	SPI_finish();
	return steps;
}

/* Reads the catalog as it is now, whatever the isolation level. */
static List *
peculiar_steps(const ObjectAddress *object)
{
	Oid oid = object->objectId;
	List *statements = NIL;
	List *steps = NIL;
	bool has_more = false;
	ListCell *cell;

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	switch (object->classId)
	{
		case RelationRelationId:
			statements = relation_statements(oid);
			has_more = has_superclass(oid);
			break;
		case ConstraintRelationId:
			statements = constraint_statements(oid);
			has_more =
				OidIsValid(get_constraint_index(oid)) && has_superclass(get_constraint_index(oid));
			break;
		case AttrDefaultRelationId:
			statements = default_statements(oid);
			break;
		default:
			has_more = true;
	}
	foreach (cell, statements)
		steps = lappend(steps, step_make(STAGE_CREATE, lfirst(cell)));
	if (has_more)
		steps = list_concat(steps, steps_from_sql(object));
	PopActiveSnapshot();
	return steps;
}

/* An extension's owner cannot be changed, so the owner creates it. */
static List *
add_owner(List *steps, const ObjectAddress *object, const Definition *definition)
{
	Oid owner = object_owner(object);

	if (!OidIsValid(owner) || definition->reference == NULL ||
		object->classId == ExtensionRelationId || object_is_index(object))
		return steps;
	return lappend(
		steps, step_make(STAGE_ALTER, psprintf("ALTER %s OWNER TO %s", definition->reference,
											   quote_identifier(GetUserNameFromId(owner, false)))));
}

static List *
add_comment(List *steps, const char *reference, const char *comment)
{
	/* A subtable's trigger that comes from its parent is there only at a later stage. */
	int64 first = steps != NIL ? ((Step *) linitial(steps))->stage : STAGE_CREATE;

	if (comment == NULL)
		return steps;
	return lappend(
		steps, step_make(Max(first, STAGE_ALTER),
						 psprintf("COMMENT ON %s IS %s", reference, quote_literal_cstr(comment))));
}

static List *
add_comments(List *steps, const ObjectAddress *object, const char *reference)
{
	Oid relid = object->classId == TypeRelationId ? get_typ_typrelid(object->objectId)
				: object_relkind(object)		  ? object->objectId
												  : InvalidOid;

	if (reference == NULL || object->classId == ExtensionRelationId)
		return steps;
	steps = add_comment(steps, reference, GetComment(object->objectId, object->classId, 0));
	for (AttrNumber attnum = 1; OidIsValid(relid) && get_attname(relid, attnum, true); attnum++)
	{
		ObjectAddress column = {RelationRelationId, relid, attnum};
		char *comment = GetComment(relid, RelationRelationId, attnum);

		if (comment)
			steps = add_comment(steps, psprintf("COLUMN %s", getObjectIdentity(&column, false)),
								comment);
	}
	return steps;
}

Definition *
bare_definition(const ObjectAddress *object)
{
	Definition *definition = palloc0(sizeof(Definition));

	definition->classid = object->classId;
	definition->reference = object_reference(object);
	definition->steps = add_owner(peculiar_steps(object), object, definition);
	definition->steps = add_comments(definition->steps, object, definition->reference);
	definition->privileges = privileges_of(object);
	return definition;
}

static uint64
string_hash64(const char *string, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) string, strlen(string), seed);
}

/* A sum, because parts and memberships come in another order on another node. */
uint64
definition_hash(const Definition *definition)
{
	uint64 sum = 0;
	ListCell *cell;

	foreach (cell, definition->steps)
	{
		Step *step = lfirst(cell);

		/* Each node salts a password anew. */
		if (definition->classid != AuthIdRelationId || step->stage != STAGE_CREATE)
			sum += string_hash64(step->sql, 0);
	}
	foreach (cell, definition->privileges)
	{
		Privileges *privileges = lfirst(cell);

		if (privileges->acl)
			sum += string_hash64(privileges->acl, privileges->attnum);
	}
	return sum;
}

uint64
creation_hash(const Definition *definition)
{
	uint64 sum = 0;
	ListCell *cell;

	foreach (cell, definition->steps)
		if (((Step *) lfirst(cell))->stage == STAGE_CREATE)
			sum += string_hash64(((Step *) lfirst(cell))->sql, 0);
	return sum;
}

static char *
digest_with_parts(const ObjectAddress *whole, const Definition *definition)
{
	uint64 sum = definition_hash(definition);
	ListCell *cell;

	foreach (cell, object_parts(whole))
		sum += definition_hash(bare_definition(lfirst(cell)));
	return psprintf(UINT64_FORMAT, sum);
}

char *
definition_digest(const ObjectAddress *whole)
{
	return object_is_shareable(whole) ? digest_with_parts(whole, bare_definition(whole)) : NULL;
}

Definition *
definition_of(const ObjectAddress *object)
{
	Definition *definition = bare_definition(object);
	ObjectAddress *whole = object_whole(object);
	Oid owner = object_owner(object);

	if (!OidIsValid(owner))
		owner = object_owner(whole);
	definition->owner = OidIsValid(owner) ? GetUserNameFromId(owner, false) : NULL;
	definition->id = shared_id(object);
	if (object_equal(whole, object))
		definition->digest = digest_with_parts(object, definition);
	else
		definition->whole = object_reference(whole);
	return definition;
}

void
definition_write(StringInfo out, const Definition *definition)
{
	ListCell *cell;

	pq_sendint32(out, definition->classid);
	string_write(out, definition->reference);
	string_write(out, definition->whole);
	string_write(out, definition->owner);
	string_write(out, definition->digest);
	pq_sendint64(out, definition->id);
	pq_sendint32(out, list_length(definition->steps));
	foreach (cell, definition->steps)
	{
		pq_sendint64(out, ((Step *) lfirst(cell))->stage);
		string_write(out, ((Step *) lfirst(cell))->sql);
	}
	pq_sendint32(out, list_length(definition->privileges));
	foreach (cell, definition->privileges)
	{
		pq_sendint16(out, ((Privileges *) lfirst(cell))->attnum);
		string_write(out, ((Privileges *) lfirst(cell))->acl);
	}
}

Definition *
definition_read(StringInfo in)
{
	Definition *definition = palloc0(sizeof(Definition));

	definition->classid = pq_getmsgint(in, 4);
	definition->reference = string_read(in);
	definition->whole = string_read(in);
	definition->owner = string_read(in);
	definition->digest = string_read(in);
	definition->id = pq_getmsgint64(in);
	for (int left = pq_getmsgint(in, 4); left > 0; left--)
	{
		int64 stage = pq_getmsgint64(in);

		definition->steps = lappend(definition->steps, step_make(stage, string_read(in)));
	}
	for (int left = pq_getmsgint(in, 4); left > 0; left--)
	{
		Privileges *privileges = palloc(sizeof(Privileges));

		privileges->attnum = (int16) pq_getmsgint(in, 2);
		privileges->acl = string_read(in);
		definition->privileges = lappend(definition->privileges, privileges);
	}
	return definition;
}
