/*
 * table_create.c
 *	  CREATE TABLE and CREATE TABLE AS, for tables that are to be distributed.
 *
 * PostgreSQL creates a local table, which is then distributed like any other.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/table/internal.h"
#include "ddl/zone/zone.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

/*
 * Ignite 2 and SnappyData have no zones.  Their tables give a number of copies, or another
 * table to stay with, and here that becomes a zone and a key.  What is left out is zero.
 */
typedef struct DialectOptions
{
	ZoneOptions zone; /* for some zone with these partitions and replicas */
	char *partner;	  /* a table to be colocated with */
	bool any_case;	  /* the zone and the key may be named in another letter case */
	List *notices;
} DialectOptions;

struct NewTable
{
	const char *name;
	TableOptions options;
	DialectOptions dialect;
	Oid parent; /* a distributed table, of which it is to be a subtable */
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

/* Returns false if the option is not one of these. */
static bool
dialect_option_add(DialectOptions *dialect, DefElem *option)
{
	const char *name = option->defname;

	if (strcmp(name, "partitions") == 0 || strcmp(name, "replicas") == 0)
		zone_option_set(&dialect->zone, name, defGetString(option));
	else if (strcmp(name, "with") == 0)
		dialect->partner = defGetString(option);
	else if (strcmp(name, "any_case") == 0)
		dialect->any_case = defGetBoolean(option);
	else if (strcmp(name, "notice") == 0)
		dialect->notices = lappend(dialect->notices, defGetString(option));
	else
		return false;
	return true;
}

static TableOptions
parse_options(List *given, DialectOptions *dialect)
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
		else if (!dialect_option_add(dialect, option))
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

	if (options == NULL)
		return false;
	if (our_options(*options) != NIL || OidIsValid(new_subtable_parent(statement)))
		return true;

	return default_zone_name[0] && !creating_extension &&
		   name->relpersistence == RELPERSISTENCE_PERMANENT;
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
	table->options = parse_options(ours, &table->dialect);
	table->asked = ours != NIL;
	if (table->asked)
	{
		*statement = copyObject(*statement);
		options = statement_options((*statement)->utilityStmt, &name);
		*options = list_difference_ptr(*options, our_options(*options));
	}
	catalog_write_begin("CREATE TABLE");
	table->parent = new_subtable_parent((*statement)->utilityStmt);
	if (OidIsValid(table->parent))
		lock_tables_ahead((*statement)->utilityStmt,
						  list_make1(object_make(RelationRelationId, table->parent)));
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
is_local_on_purpose(Oid relid)
{
	List *names;
	ListCell *cell;

	(void) SplitGUCList(pstrdup(local_table_names), ',', &names);
	foreach (cell, names)
		if (strcmp(lfirst(cell), get_rel_name(relid)) == 0 ||
			strcmp(lfirst(cell), psprintf("%s.%s", get_namespace_name(get_rel_namespace(relid)),
										  get_rel_name(relid))) == 0)
			return true;
	return false;
}

void
run_or_offer_local(void (*work)(void *), void *arg, const char *table)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (geterrcode() != ERRCODE_FEATURE_NOT_SUPPORTED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		error->hint = psprintf(
			"%s%sTo keep table \"%s\" local, create it with its name in colocate.local_tables.",
			error->hint ? error->hint : "", error->hint ? " " : "", table);
		ReThrowError(error);
	}
	PG_END_TRY();
}

static void
distribute_without_options(void *relid)
{
	table_distribute(*(Oid *) relid, &(TableOptions){0});
}

static void
follow_default_zone(Oid relid)
{
	if (get_rel_persistence(relid) != RELPERSISTENCE_PERMANENT || is_local_on_purpose(relid))
		return;
	if (has_superclass(relid))
		ereport(NOTICE, errmsg("table \"%s\" is local, as its parent is", get_rel_name(relid)));
	else
		run_or_offer_local(distribute_without_options, &relid, get_rel_name(relid));
}

/* A name that matches exactly, or else the only one that does in another case. */
static char *
match_name(char *wanted, List *names, int sqlstate)
{
	List *matches = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		if (strcmp(lfirst(cell), wanted) == 0)
			return wanted;
		if (pg_strcasecmp(lfirst(cell), wanted) == 0)
			matches = lappend(matches, lfirst(cell));
	}
	if (list_length(matches) > 1)
		ereport(ERROR, errcode(sqlstate),
				errmsg("\"%s\" could mean \"%s\" or \"%s\"", wanted, (char *) linitial(matches),
					   (char *) lsecond(matches)),
				errhint("Write it in the same letter case as the one that is meant."));
	return matches != NIL ? linitial(matches) : wanted;
}

static void
match_names(Oid relid, TableOptions *options)
{
	Relation rel = table_open(relid, NoLock);
	List *columns = NIL;
	List *zones = NIL;
	List *key = NIL;
	ListCell *cell;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		columns =
			lappend(columns, pstrdup(NameStr(TupleDescAttr(RelationGetDescr(rel), i)->attname)));
	table_close(rel, NoLock);
	foreach (cell, options->key)
		key = lappend(key, match_name(lfirst(cell), columns, ERRCODE_AMBIGUOUS_COLUMN));
	options->key = key;

	foreach (cell, zones_all())
		zones = lappend(zones, ((Zone *) lfirst(cell))->name);
	if (options->zone)
		options->zone = match_name(options->zone, zones, ERRCODE_AMBIGUOUS_PARAMETER);
}

static const DistTable *
find_partner(const char *text)
{
	List *parts;
	List *name = NIL;
	const DistTable *partner;
	Oid relid;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(text), '.', &parts) || parts == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid table name \"%s\"", text));
	foreach (cell, parts)
		name = lappend(name, makeString(lfirst(cell)));
	relid = RangeVarGetRelid(makeRangeVarFromNameList(name), AccessShareLock, false);

	partner = placed_table(relid);
	if (!partner || partner->is_directory ||
		(partner->zone->replicas == REPLICAS_ALL && partner->zone->npartitions == 1))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot colocate with \"%s\", which is not spread over partitions",
					   get_rel_name(relid)),
				errhint("Leave COLOCATE_WITH out.  Any join with a replicated table is local."));
	return partner;
}

static List *
column_names(Oid relid, List *attnums)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, attnums)
		names = lappend(names, get_attname(relid, lfirst_int(cell), false));
	return names;
}

/* To refer to a table's own colocation key is to be placed like it, without a chain. */
static void
follow_partner(Oid relid, const DistTable *partner, TableOptions *options)
{
	StringInfo columns = makeStringInfo();
	ListCell *cell;

	if (options->parent)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("a table cannot be both colocated with one table and chained to another"));
	foreach (cell, column_names(partner->relid, layout_of(partner).key))
		appendStringInfo(columns, "%s%s", columns->len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));

	options->parent = psprintf("%s(%s)", relation_argument(partner->relid), columns->data);
	options->by_hash = false;
	if (options->key == NIL)
		options->key = column_names(relid, primary_key_columns(relid));
	if (!options->zone)
		options->zone = partner->zone->name;
}

static void
check_zone_fits(Oid relid, const Zone *zone, const ZoneOptions *wanted)
{
	if ((wanted->partitions == 0 || wanted->partitions == zone->npartitions) &&
		(wanted->replicas == 0 || wanted->replicas == zone->replicas))
		return;
	ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("table \"%s\" asks for other partitions or copies than zone \"%s\" has",
				   get_rel_name(relid), zone->name),
			errdetail("The zone has PARTITIONS %d and REPLICAS %s, which counts the primary.",
					  zone->npartitions,
					  zone->replicas == REPLICAS_ALL ? "ALL" : int_argument(zone->replicas)),
			errhint("Leave the numbers out, and the table gets those of the zone."));
}

/* Restates them as ordinary options.  May create a zone, so the caller holds the DDL lock. */
static TableOptions
dialect_options_resolve(Oid relid, const DialectOptions *dialect, TableOptions options)
{
	ListCell *cell;

	if (dialect->any_case)
		match_names(relid, &options);
	if (dialect->partner)
		follow_partner(relid, find_partner(dialect->partner), &options);

	if (options.zone)
		check_zone_fits(relid, zone_named(options.zone), &dialect->zone);
	else if (dialect->zone.partitions > 0 || dialect->zone.replicas > 0)
		options.zone = zone_implicit(dialect->zone)->name;

	foreach (cell, dialect->notices)
		ereport(NOTICE, errmsg("table \"%s\": %s", get_rel_name(relid), (char *) lfirst(cell)));
	return options;
}

void
new_table_finish(const NewTable *table, List *changes)
{
	Oid relid = created_table(table, changes);

	if (!OidIsValid(relid))
		return;
	if (table->asked)
	{
		TableOptions options = dialect_options_resolve(relid, &table->dialect, table->options);

		check_not_subtable(relid, false);
		table_distribute(relid, &options);
	}
	else if (OidIsValid(table->parent))
		subtable_follow(relid, table->parent);
	else
		follow_default_zone(relid);
}

void
logged_table_finish(const AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	ListCell *cell;

	if (!default_zone_name[0] || creating_extension || get_rel_relkind(relid) != RELKIND_RELATION ||
		relation_is_distributed(relid))
		return;
	foreach (cell, statement->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_SetLogged)
		{
			catalog_write_begin("ALTER TABLE");
			follow_default_zone(relid);
			return;
		}
}
