/*
 * ordinary_dump.c
 *	  Restores the dump of an ordinary database under colocate.default_zone.
 *
 * A dump creates bare tables, and says only later which have a primary key, and
 * which are partitions or otherwise cannot be distributed.  So the layout that
 * such a table gets at first is *provisional*, and later statements revise it.
 * They may come from other sessions, so colocate.provisional lists the tables.
 * A key that the user chooses meanwhile takes its table off that list.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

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
	const char *id = dist_table(relid) ? int_argument(dist_table(relid)->id) : NULL;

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
		case T_CreateStmt:
			return ((CreateStmt *) statement)->inhRelations;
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

typedef struct Work
{
	void (*run)(void *);
	void *argument;
} Work;

/* A foreign key to a local table is otherwise refused only at the commit, too late to revise. */
static bool
run_and_check(void *arg)
{
	const Work *work = arg;

	work->run(work->argument);
	local_keys_check();
	return true;
}

/* Returns the error if the work is refused as unsupported, which undoes it. */
static ErrorData *
attempt(void (*run)(void *), void *argument)
{
	ErrorData *error = subtransaction_run(run_and_check, &(Work){run, argument});

	if (error && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
	return error;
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

static void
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
	if (dist_table(relid)->zone->npartitions > 1 &&
		!equal(attnums, layout_of(dist_table(relid)).key))
	{
		table_distribute(relid, &options);
		layout_origin_write(dist_table(relid)->id, (LayoutOrigin){.key = ORIGIN_CHOSEN});
	}
}

static List *
foreign_key_neighbours(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, RelationGetFKeyList(rel))
		tables = lappend_oid(tables, lfirst_node(ForeignKeyCacheInfo, cell)->confrelid);
	table_close(rel, NoLock);
	foreach (cell, keys_referring_to(relid))
		tables = lappend_oid(tables, object_whole(lfirst(cell))->objectId);
	return tables;
}

/*
 * Makes a table local, after those that need it in another way than by a foreign key.
 * "waiting" are the tables that wait for this one.  Returns those that must follow.
 */
static List *
make_local(Oid relid, const ErrorData *reason, List *waiting)
{
	List *followers = NIL;
	const ObjectAddress *other;

	check_stack_depth();
	waiting = lappend_oid(list_copy(waiting), relid);
	while ((other = table_needing(object_make(RelationRelationId, relid))) != NULL &&
		   is_provisional(other->objectId) && !list_member_oid(waiting, other->objectId))
		followers = list_concat(followers, make_local(other->objectId, reason, waiting));

	DirectFunctionCall1(colocate_undistribute, ObjectIdGetDatum(relid));
	ereport(WARNING, errmsg("table \"%s\" stays local: %s", get_rel_name(relid), reason->message));
	return list_concat(followers, foreign_key_neighbours(relid));
}

static void
run_statement(void *call)
{
	utility_call_continue(call);
}

/* If the statement is refused, its provisional tables become local and it runs again. */
static void
revise_and_run(UtilityCall *call, List *tables)
{
	Node *statement = call->statement->utilityStmt;
	const ErrorData *refusal;

	catalog_write_begin(GetCommandTagName(CreateCommandTag(statement)));

	/* Where the primary key cannot place the rows, the first choice stands. */
	if (IsA(statement, AlterTableStmt) && added_primary_key((AlterTableStmt *) statement) &&
		list_member_oid(tables, find_relation(((AlterTableStmt *) statement)->relation)))
		(void) attempt(adopt_primary_key, statement);

	if ((refusal = attempt(run_statement, call)) == NULL)
		return;
	for (int i = 0; i < list_length(tables); i++)
		if (is_provisional(list_nth_oid(tables, i)))
			tables =
				list_concat_unique_oid(tables, make_local(list_nth_oid(tables, i), refusal, NIL));
	utility_call_continue(call);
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

	/* A first attempt must leave the parse tree as it was for the second. */
	call->read_only_tree = true;
	if (tables != NIL)
		revise_and_run(call, tables);
	else
		utility_call_continue(call);

	if (is_new && (table = dist_table(find_relation(creation->relation))) != NULL)
		catalog_write_with(cluster_get()->nodes,
						   "INSERT INTO colocate.provisional VALUES ($1::int4) "
						   "ON CONFLICT DO NOTHING",
						   int_argument(table->id));
}
