/*
 * ordinary_dump.c
 *	  Restores the dump of an ordinary database under colocate.default_zone.
 *
 * A dump creates bare tables, and says only later which have a primary key, and
 * which are partitions of a table that is kept local.  So the layout that such
 * a table gets at first is *provisional*, and later statements revise it.
 * They may come from other sessions, so colocate.provisional lists the tables.
 * A key that the user chooses meanwhile takes its table off that list.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "base/util/subtransaction.h"
#include "cluster/dump/internal.h"
#include "ddl/guard/guard.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/table/table.h"
#include "network/link/link.h"

static bool
is_provisional(Oid relid)
{
	const char *id = placed_table(relid) ? int_argument(placed_table(relid)->id) : NULL;

	return id && command_run(NODE_SET(cluster_get()->self), EFFECT_READS,
							 "SELECT 1 FROM colocate.provisional WHERE id = $1::int4", 1, &id);
}

static Oid
find_relation(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

static List *
names_in_command(const AlterTableCmd *command)
{
	Node *definition = command->def;

	if (command->subtype == AT_AttachPartition)
		return list_make1(((PartitionCmd *) definition)->name);
	if (command->subtype == AT_AddInherit)
		return list_make1(definition);
	if (command->subtype == AT_AddConstraint && ((Constraint *) definition)->pktable)
		return list_make1(((Constraint *) definition)->pktable);
	return NIL;
}

/* The RangeVars of the tables that a statement may need to be local. */
static List *
table_names(Node *statement)
{
	List *names = NIL;
	ListCell *cell;

	switch (nodeTag(statement))
	{
		case T_AlterTableStmt:
			foreach (cell, ((AlterTableStmt *) statement)->cmds)
				names = list_concat(names, names_in_command(lfirst(cell)));
			return lappend(names, ((AlterTableStmt *) statement)->relation);
		case T_AlterPublicationStmt:
			foreach (cell, ((AlterPublicationStmt *) statement)->pubobjects)
				if (lfirst_node(PublicationObjSpec, cell)->pubtable)
					names =
						lappend(names, lfirst_node(PublicationObjSpec, cell)->pubtable->relation);
			return names;
		case T_CreatePolicyStmt:
			return list_make1(((CreatePolicyStmt *) statement)->table);
		case T_CreateTrigStmt:
			return list_make1(((CreateTrigStmt *) statement)->relation);
		case T_IndexStmt:
			return ((IndexStmt *) statement)->concurrent
					   ? NIL
					   : list_make1(((IndexStmt *) statement)->relation);
		case T_RuleStmt:
			return list_make1(((RuleStmt *) statement)->relation);
		default:
			return NIL;
	}
}

static List *
provisional_tables(Node *statement)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, table_names(statement))
		if (is_provisional(find_relation(lfirst(cell))))
			tables = list_append_unique_oid(tables, find_relation(lfirst(cell)));
	return tables;
}

static const Constraint *
added_primary_key(const AlterTableStmt *statement)
{
	const AlterTableCmd *command = linitial(statement->cmds);
	const Constraint *key = (Constraint *) command->def;

	return command->subtype == AT_AddConstraint && key->contype == CONSTR_PRIMARY &&
				   key->keys != NIL
			   ? key
			   : NULL;
}

static bool
adopt_primary_key(void *argument)
{
	const AlterTableStmt *statement = argument;
	Oid relid = find_relation(statement->relation);
	TableOptions options = {.by_hash = true};
	List *attnums = NIL;
	ListCell *cell;

	foreach (cell, added_primary_key(statement)->keys)
	{
		options.key = lappend(options.key, strVal(lfirst(cell)));
		attnums = lappend_int(attnums, get_attnum(relid, strVal(lfirst(cell))));
	}
	check_table_owner(relid);
	if (placed_table(relid)->zone->npartitions > 1 && !has_superclass(relid) &&
		!equal(attnums, layout_of(placed_table(relid)).key))
	{
		table_distribute(relid, &options);
		foreach (cell, with_subtables(relid))
			layout_origin_write(placed_table(lfirst_oid(cell))->id,
								(LayoutOrigin){.key = ORIGIN_CHOSEN});
	}
	return true;
}

static void
revise(AlterTableStmt *statement)
{
	const AlterTableCmd *command = linitial(statement->cmds);
	Oid relid = find_relation(statement->relation);

	if (command->subtype == AT_AttachPartition && OidIsValid(relid) &&
		!relation_is_distributed(relid))
	{
		Oid partition = find_relation(castNode(PartitionCmd, command->def)->name);

		if (is_provisional(partition))
			DirectFunctionCall1(colocate_undistribute, ObjectIdGetDatum(partition));
	}
	else if (added_primary_key(statement) && is_provisional(relid))
	{
		ErrorData *error = subtransaction_run(adopt_primary_key, statement);

		/* Where the primary key cannot place the rows, the first choice stands. */
		if (error && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
			ReThrowError(error);
	}
}

/* A foreign key to a local table would otherwise be refused at the commit, without the hint. */
static void
run_and_check(void *call)
{
	utility_call_continue(call);
	local_keys_check();
}

static void
revise_and_run(UtilityCall *call, Oid table)
{
	Node *statement = call->statement->utilityStmt;

	catalog_write_begin(GetCommandTagName(CreateCommandTag(statement)));
	if (IsA(statement, AlterTableStmt))
		revise((AlterTableStmt *) statement);
	run_or_offer_local(run_and_check, call, get_rel_name(table));
}

static bool
names_its_layout(const CreateStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->options)
		if (lfirst_node(DefElem, cell)->defnamespace &&
			strcmp(lfirst_node(DefElem, cell)->defnamespace, EXTENSION_NAME) == 0)
			return true;
	return false;
}

void
ordinary_dump_run(UtilityCall *call)
{
	Node *statement = call->statement->utilityStmt;
	const CreateStmt *creation = IsA(statement, CreateStmt) ? (CreateStmt *) statement : NULL;
	bool is_new =
		creation && !names_its_layout(creation) && !OidIsValid(find_relation(creation->relation));
	List *tables = provisional_tables(statement);
	const DistTable *table;

	if (tables != NIL)
		revise_and_run(call, linitial_oid(tables));
	else
		utility_call_continue(call);

	if (is_new && (table = placed_table(find_relation(creation->relation))) != NULL)
		catalog_write_with(cluster_get()->nodes,
						   "INSERT INTO colocate.provisional VALUES ($1::int4) "
						   "ON CONFLICT DO NOTHING",
						   int_argument(table->id));
}
