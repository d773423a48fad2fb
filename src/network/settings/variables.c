/*
 * variables.c
 *	  PostgreSQL's records of its settings, where its API does not reach.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "fmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/util/compat.h"
#include "network/settings/internal.h"

/* Each type's record has the same fields under the same names, but not at the same places. */
#define RETURN_FIELD(record, prefix, field)                                                        \
	switch ((record)->vartype)                                                                     \
	{                                                                                              \
		case PGC_BOOL:                                                                             \
			return (RawValue){.boolval = prefix((struct config_bool *) (record))->field};          \
		case PGC_INT:                                                                              \
			return (RawValue){.intval = prefix((struct config_int *) (record))->field};            \
		case PGC_REAL:                                                                             \
			return (RawValue){.realval = prefix((struct config_real *) (record))->field};          \
		case PGC_ENUM:                                                                             \
			return (RawValue){.enumval = prefix((struct config_enum *) (record))->field};          \
		case PGC_STRING:                                                                           \
			return (RawValue){.stringval =                                                         \
								  (char *) prefix((struct config_string *) (record))->field};      \
	}                                                                                              \
	pg_unreachable()

RawValue
variable_current(const Variable *variable)
{
	RETURN_FIELD(variable, *, variable);
}

RawValue
variable_reset(const Variable *variable)
{
	RETURN_FIELD(variable, , reset_val);
}

RawValue
variable_boot(const Variable *variable)
{
	RETURN_FIELD(variable, , boot_val);
}

static const char *
string_of(RawValue value)
{
	return value.stringval != NULL ? value.stringval : "";
}

bool
raw_values_equal(const Variable *variable, RawValue a, RawValue b)
{
	switch (variable->vartype)
	{
		case PGC_BOOL:
			return a.boolval == b.boolval;
		case PGC_INT:
			return a.intval == b.intval;
		case PGC_REAL:
			return a.realval == b.realval;
		case PGC_ENUM:
			return a.enumval == b.enumval;
		case PGC_STRING:
			return strcmp(string_of(a), string_of(b)) == 0;
	}
	pg_unreachable();
}

const char *
raw_value_text(const Variable *variable, RawValue value)
{
	switch (variable->vartype)
	{
		case PGC_BOOL:
			return value.boolval ? "on" : "off";
		case PGC_INT:
			return psprintf("%d", value.intval);
		case PGC_REAL:
			return double_to_shortest_decimal(value.realval);
		case PGC_ENUM:
			return config_enum_lookup_by_value((struct config_enum *) variable, value.enumval);
		case PGC_STRING:
			return string_of(value);
	}
	pg_unreachable();
}

#if PG_VERSION_NUM >= 160000

static MemoryContext
child_context(MemoryContext parent, const char *name)
{
	for (MemoryContext child = parent->firstchild; child != NULL; child = child->nextchild)
		if (strcmp(child->ident != NULL ? child->ident : child->name, name) == 0)
			return child;
	elog(ERROR, "there is no memory context \"%s\"", name);
}

/*
 * From 16 on, the only way to count the variables is to have them all sorted,
 * and their hash table is private.  But a hash table's name is stored right
 * behind it, and identifies its memory context.  A table of our own shows how
 * far behind.
 */
static HTAB *
variable_table(void)
{
	static HTAB *table;

	if (unlikely(table == NULL))
	{
		HASHCTL control = {.keysize = sizeof(int), .entrysize = sizeof(int)};
		HTAB *sample = hash_create("colocate sample", 1, &control, HASH_ELEM | HASH_BLOBS);
		ptrdiff_t distance = GetMemoryChunkContext(sample)->ident - (char *) sample;
		MemoryContext settings = child_context(TopMemoryContext, "GUCMemoryContext");
		HTAB *found = (HTAB *) (child_context(settings, "GUC hash table")->ident - distance);
		int count;

		hash_destroy(sample);
		pfree(all_settings(&count));
		if (hash_get_num_entries(found) != count)
			elog(ERROR, "could not find the table of settings");
		table = found;
	}
	return table;
}

#define count_variables() hash_get_num_entries(variable_table())
#define variable_named(name) find_option(name, false, true, ERROR)

void
placeholder_remove(Variable *variable)
{
	/* The record stays, since PostgreSQL's lists of changed variables may lead through it. */
	(void) hash_search(variable_table(), &variable->name, HASH_REMOVE, NULL);
}

#else

#define count_variables() GetNumConfigOptions()

static Variable *
variable_named(const char *name)
{
	int count;
	Variable **variables = all_settings(&count);

	for (int i = 0; i < count; i++)
		if (pg_strcasecmp(variables[i]->name, name) == 0)
			return variables[i];
	return NULL;
}

/* The array cannot be shortened.  No valid name has a space, and this one keeps the order. */
void
placeholder_remove(Variable *variable)
{
	const char *name = psprintf("%s ", variable->name);

	variable->name = MemoryContextStrdup(TopMemoryContext, name);

	/* Or a parallel worker would be told to set it. */
	variable->source = variable->reset_source = PGC_S_DEFAULT;
}

#endif

uint64
variables_fingerprint(void)
{
	/* A library may define just the variables that there were placeholders for. */
	return (uint64) EstimateLibraryStateSpace() << 32 | count_variables();
}

void
placeholder_hide(const char *name)
{
	Variable *variable = variable_named(name);

	if (variable != NULL && is_placeholder(variable))
		variable->flags |= GUC_SUPERUSER_ONLY;
}

void
variable_freeze(const char *name)
{
	Variable *variable = variable_named(name);

	if (variable != NULL)
		variable->context = PGC_INTERNAL;
}

#define DETACH(type, record, place)                                                                \
	(((type *) (record))->variable = (place), ((type *) (record))->assign_hook = NULL,             \
	 ((type *) (record))->show_hook = NULL)

void
variable_detach(const char *name)
{
	Variable *variable = variable_named(name);
	RawValue *shown;

	if (variable == NULL)
		return;
	shown = MemoryContextAlloc(TopMemoryContext, sizeof(RawValue));
	*shown = variable_current(variable);
	switch (variable->vartype)
	{
		case PGC_BOOL:
			DETACH(struct config_bool, variable, &shown->boolval);
			break;
		case PGC_INT:
			DETACH(struct config_int, variable, &shown->intval);
			break;
		case PGC_REAL:
			DETACH(struct config_real, variable, &shown->realval);
			break;
		case PGC_ENUM:
			DETACH(struct config_enum, variable, &shown->enumval);
			break;
		case PGC_STRING:
			/* PostgreSQL frees its own string at the next change. */
			*((struct config_string *) variable)->variable =
				MemoryContextStrdup(TopMemoryContext, string_of(*shown));
			DETACH(struct config_string, variable, &shown->stringval);
			break;
	}
}

GucStringCheckHook
variable_replace_check(const char *name, GucStringCheckHook hook)
{
	struct config_string *variable = (struct config_string *) variable_named(name);
	GucStringCheckHook old = variable->check_hook;

	Assert(variable->gen.vartype == PGC_STRING && old != NULL);
	variable->check_hook = hook;
	return old;
}
