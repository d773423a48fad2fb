/*
 * renew_drop.c
 *	  Takes outdated shared objects out of a node, and spares its local ones.
 *
 * Nothing is dropped by cascade.  What depends on an object is dropped one by one, so
 * each local object is seen, and can be made again from its definition.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "base/util/subtransaction.h"
#include "ddl/renew/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/statement/statement.h"
#include "storage/leaf/leaf.h"

/* A local object that has been dropped for the time being. */
typedef struct SetAside
{
	const char *description;
	Definition *definition;
} SetAside;

/* The last one dropped comes first, which is an order in which they can be made. */
static List *set_aside;

void
renew_drop_begin(void)
{
	set_aside = NIL;
}

bool
object_is_there(const ObjectAddress *object)
{
	return getObjectDescription(object, true) != NULL;
}

typedef struct Attempt
{
	bool (*work)(void *);
	void *arg;
	bool succeeded;
} Attempt;

static bool
run_attempt(void *arg)
{
	Attempt *run = arg;

	run->succeeded = run->work(run->arg);
	return run->succeeded;
}

bool
attempt(bool (*work)(void *), void *arg)
{
	Attempt run = {work, arg};
	ErrorData *error = subtransaction_run(run_attempt, &run);
	int category = error ? ERRCODE_TO_CATEGORY(error->sqlerrcode) : 0;

	/* These say nothing about the work, and the caller would go on to something harsher. */
	if (category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_SYSTEM_ERROR ||
		(error && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
		ReThrowError(error);
	return run.succeeded && error == NULL;
}

static bool
is_local(const ObjectAddress *object)
{
	return !whole_is_shared(object_whole(object));
}

/* Lists an object after all that depends on it.  Leaves' indexes go unseen with their originals. */
static void
collect(const ObjectAddress *object, List **seen, List **order)
{
	ListCell *cell;

	check_stack_depth();
	if (object_listed(*seen, object) ||
		(object_relkind(object) && schema_is_hidden(get_rel_namespace(object->objectId))))
		return;
	*seen = object_append_unique(*seen, object);
	foreach (cell, object_dependents(object))
		collect(lfirst(cell), seen, order);
	*order = object_append_unique(*order, object);
}

static List *
with_dependents(const ObjectAddress *object)
{
	List *seen = NIL;
	List *order = NIL;

	collect(object, &seen, &order);
	return order;
}

static bool
can_be_made_again(const ObjectAddress *object)
{
	ObjectAddress *whole = object_whole(object);
	char relkind = object_relkind(object);

	if (whole->classId == ExtensionRelationId)
		return false;
	if (!object_equal(whole, object))
		return true;
	return object_is_shareable(object) && (!relkind || relkind == RELKIND_VIEW);
}

static void
put_aside(const ObjectAddress *object, const ObjectAddress *outdated)
{
	SetAside *aside = palloc(sizeof(SetAside));

	aside->description = getObjectDescription(object, false);
	if (!can_be_made_again(object))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("its local %s depends on %s, which has been changed or dropped",
					   aside->description, getObjectDescription(outdated, false)),
				errhint("On that node, remove the dependency, or drop the local object."));
	aside->definition = definition_of(object);
	set_aside = lcons(aside, set_aside);
}

/* For these two, the column and the domain have a flag that only a statement clears. */
static char *
dropping_statement(const ObjectAddress *object)
{
	ObjectAddress *whole = object_whole(object);
	Oid table;
	int32 column;

	if (object_relkind(object) == RELKIND_SEQUENCE &&
		sequenceIsOwned(object->objectId, DEPENDENCY_INTERNAL, &table, &column))
		return psprintf("ALTER %s ALTER %s DROP IDENTITY",
						object_reference(object_make(RelationRelationId, table)),
						quote_identifier(get_attname(table, column, false)));
	if (object->classId == ConstraintRelationId && whole->classId == TypeRelationId)
		return psprintf("ALTER DOMAIN %s DROP CONSTRAINT %s", object_identity(whole),
						quote_identifier(get_constraint_name(object->objectId)));
	return NULL;
}

/* As the members of an extension do. */
static bool
goes_with_another(const ObjectAddress *object)
{
	ObjectAddress *whole = object_whole(object);

	return whole->classId == ExtensionRelationId && !object_equal(whole, object);
}

void
drop_outdated(const ObjectAddress *object)
{
	List *doomed = object_is_there(object) ? with_dependents(object) : NIL;
	ListCell *cell;

	/* Definitions and rows are read while all that they name is still there. */
	foreach (cell, doomed)
		if (is_local(lfirst(cell)))
			put_aside(lfirst(cell), object);
	foreach (cell, doomed)
		renew_tables_dropping(lfirst(cell));

	foreach (cell, doomed)
	{
		char *statement;

		CHECK_FOR_INTERRUPTS();
		if (!object_is_there(lfirst(cell)) || goes_with_another(lfirst(cell)))
			continue;
		if ((statement = dropping_statement(lfirst(cell))) != NULL)
			build_sql(statement, NULL);
		else
			performDeletion(lfirst(cell), DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		CommandCounterIncrement();
	}
}

static void
restore(void *arg)
{
	const Definition *definition = arg;
	Build build = {0};
	bool is_whole = definition->whole == NULL && definition->reference != NULL;

	/* Its statement might replace the other. */
	if (is_whole && object_by_reference(definition->reference) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("a shared object has its name"));
	build_steps(&build, definition, STAGE_CREATE);
	if (is_whole)
		privileges_set(object_by_reference(definition->reference), definition->privileges);
}

void
restore_local_objects(void)
{
	ListCell *cell;

	foreach (cell, set_aside)
	{
		const SetAside *aside = lfirst(cell);

		run_or_explain(
			restore, aside->definition, psprintf("its local %s", aside->description),
			"Drop the local object on that node, and make it again when the node is back.");
	}
	set_aside = NIL;
}

static bool
drop_role(void *role)
{
	build_sql(psprintf("DROP %s", object_reference(role)), NULL);
	return true;
}

bool
drop_if_unused(const ObjectAddress *whole)
{
	ListCell *cell;

	if (!object_is_there(whole))
		return true;

	/* Only PostgreSQL knows what a role has in other databases. */
	if (whole->classId == AuthIdRelationId)
		return attempt(drop_role, unconstify(ObjectAddress *, whole));

	foreach (cell, with_dependents(whole))
		if (is_local(lfirst(cell)) ||
			(object_is_table(lfirst(cell)) && !goes_with_another(lfirst(cell))))
			return false;
	drop_outdated(whole);
	return true;
}

void
drop_or_make_local(const ObjectAddress *whole)
{
	bool is_role = whole->classId == AuthIdRelationId;

	if (drop_if_unused(whole))
		return;
	mark_local(whole);
	CommandCounterIncrement();
	if (is_role)
		build_sql(psprintf("ALTER %s NOLOGIN", object_reference(whole)), NULL);
	ereport(WARNING, errmsg("%s is now local to this node", getObjectDescription(whole, false)),
			errdetail("The cluster no longer has it, but something local depends on it."),
			is_role ? errhint("It may no longer log in.") : 0);
}

void
displace(const ObjectAddress *whole)
{
	char *schema = psprintf("displaced_" INT64_FORMAT, cluster_get()->epoch);
	char *description = getObjectDescription(whole, false);

	build_sql(psprintf("CREATE SCHEMA IF NOT EXISTS %s", schema), NULL);
	build_sql(psprintf("ALTER %s SET SCHEMA %s", object_reference(whole), schema), NULL);
	ereport(WARNING, errmsg("local %s has been moved to schema %s", description, schema),
			errdetail("The cluster has a shared object of that name."));
}
