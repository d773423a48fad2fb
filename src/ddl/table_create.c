/*
 * table_create.c
 *	  CREATE TABLE and CREATE TABLE AS, for tables that are to be distributed.
 *
 * PostgreSQL creates a local table, which is then distributed like any other.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "commands/extension.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "catalog/catalog_tables.h"
#include "ddl/distribute.h"
#include "ddl/explained.h"
#include "ddl/table_changes.h"
#include "ddl/table_create.h"
#include "ddl/table_wishes.h"
#include "schema/catalog_write.h"
#include "storage/leaf.h"
#include "storage/writes.h"
#include "subtransaction.h"

struct NewTable
{
	const char *name;
	TableOptions options;
	TableWishes wishes;
	bool asked; /* false if colocate.default_zone is the only reason */
};

/* The statement's WITH list, or NULL if it creates no table. */
static List **
statement_options(Node *statement, RangeVar **table)
{
	statement = statement_explained(statement);
	if (IsA(statement, CreateStmt))
	{
		*table = ((CreateStmt *) statement)->relation;
		return &((CreateStmt *) statement)->options;
	}
	if (IsA(statement, CreateTableAsStmt) &&
		((CreateTableAsStmt *) statement)->objtype == OBJECT_TABLE)
	{
		*table = ((CreateTableAsStmt *) statement)->into->rel;
		return &((CreateTableAsStmt *) statement)->into->options;
	}
	return NULL;
}

static List *
our_options(List *options)
{
	List *ours = NIL;
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst(cell);

		if (option->defnamespace && strcmp(option->defnamespace, EXTENSION_NAME) == 0)
			ours = lappend(ours, option);
	}
	return ours;
}

static List *
parse_key(const char *text)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(text), ',', &names) || names == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"colocate.by\": \"%s\"", text),
				errhint("Give column names, separated by commas."));
	return names;
}

static TableOptions
parse_options(List *given, TableWishes *wishes)
{
	TableOptions options = {0};
	List *seen = NIL;
	ListCell *cell;

	foreach (cell, given)
	{
		DefElem *option = lfirst(cell);
		String *name = makeString(option->defname);

		if (list_member(seen, name) && strcmp(option->defname, "notice") != 0)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("option \"colocate.%s\" is given more than once", option->defname));
		seen = lappend(seen, name);

		if (strcmp(option->defname, "zone") == 0)
			options.zone = defGetString(option);
		else if (strcmp(option->defname, "by") == 0)
			options.key = parse_key(defGetString(option));
		else if (strcmp(option->defname, "parent") == 0)
			options.parent = defGetString(option);
		else if (strcmp(option->defname, "by_hash") == 0)
			options.by_hash = defGetBoolean(option);
		else if (strcmp(option->defname, "storage_profile") == 0)
			options.storage_profile = defGetString(option);
		else if (!table_wishes_add(wishes, option))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized option \"colocate.%s\"", option->defname),
				errhint("The options are zone, by, parent, by_hash, storage_profile, partitions, "
						"replicas, with and any_case."));
	}
	return options;
}

bool
new_table_is_wanted(Node *statement)
{
	RangeVar *name;
	List **options = statement_options(statement, &name);

	return options &&
		   (our_options(*options) != NIL || (default_zone_name[0] && !creating_extension &&
											 name->relpersistence == RELPERSISTENCE_PERMANENT));
}

NewTable *
new_table_begin(PlannedStmt **statement)
{
	RangeVar *name;
	List **options = statement_options((*statement)->utilityStmt, &name);
	List *ours = options ? our_options(*options) : NIL;
	NewTable *table;

	if (!options || !new_table_is_wanted((*statement)->utilityStmt))
		return NULL;

	table = palloc0(sizeof(NewTable));
	table->name = pstrdup(name->relname);
	table->options = parse_options(ours, &table->wishes);
	table->asked = ours != NIL;
	if (table->asked)
	{
		*statement = copyObject(*statement);
		options = statement_options((*statement)->utilityStmt, &name);
		*options = list_difference_ptr(*options, our_options(*options));
	}
	catalog_write_begin("CREATE TABLE");
	return table;
}

/* InvalidOid if IF NOT EXISTS found a table. */
static Oid
created_table(const NewTable *table, List *changes)
{
	ListCell *cell;

	foreach (cell, changes)
	{
		const TableChange *change = lfirst(cell);
		const char *name = get_rel_name(change->relid);

		if (change->kind == CHANGE_CREATED && change->attnum == 0 && name &&
			strcmp(name, table->name) == 0 && leaf_partition(change->relid) < 0)
			return change->relid;
	}
	return InvalidOid;
}

static bool
distribute_by_default(void *relid)
{
	table_distribute(*(Oid *) relid, &(TableOptions){0});
	return true;
}

/* Whatever stands in the way, here or among the objects that it needs, leaves the table local. */
static void
distribute_if_possible(Oid relid)
{
	ErrorData *error;

	writes_finish();
	error = subtransaction_run(distribute_by_default, &relid);
	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
	ereport(NOTICE, errmsg("table \"%s\" stays local: %s", get_rel_name(relid), error->message),
			error->detail ? errdetail("%s", error->detail) : 0);
}

void
new_table_finish(const NewTable *table, List *changes)
{
	Oid relid = created_table(table, changes);

	if (!OidIsValid(relid))
		return;
	if (table->asked)
	{
		TableOptions options = table_wishes_resolve(relid, &table->wishes, table->options);

		table_distribute(relid, &options);
	}
	else if (get_rel_persistence(relid) == RELPERSISTENCE_PERMANENT)
		distribute_if_possible(relid);
}
