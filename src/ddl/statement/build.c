/*
 * build.c
 *	  Creates on this node the objects that another node shares.
 *
 * Definitions run as a superuser, because an owner need not have the right to
 * create what it owns.  But running one can evaluate the owner's expressions,
 * such as a domain's check on a literal.  So the statement drops to the
 * owner's rights as soon as it prepares to call anything but a built-in
 * immutable function.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/statement/internal.h"
#include "network/link/link.h"

/* The owner of the object being built, or InvalidOid. */
static Oid code_owner;

bool
building(void)
{
	return OidIsValid(code_owner);
}

static void
become(Oid role, int restrictions)
{
	Oid user;
	int security_context;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(role, security_context | restrictions);
}

void
build_guard_function(Oid function)
{
	if (!building() || GetUserId() != BOOTSTRAP_SUPERUSERID || superuser_arg(code_owner))
		return;
	if (function < FirstNormalObjectId && func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return;

	become(code_owner, SECURITY_RESTRICTED_OPERATION);

	/* The executor's own check came too early. */
	if (function_aclcheck(function, code_owner, ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
}

static void
describe_step(void *sql)
{
	/* The rest may be long, or hold a password. */
	errcontext("while node \"%s\" ran: %.*s", cluster_get()->members[cluster_get()->self].name,
			   (int) strcspn(sql, "'(\n"), (char *) sql);
}

static void
update_catalog(const char *sql)
{
	SPI_connect();
	if (SPI_execute_snapshot(SPI_prepare(sql, 0, NULL), NULL, NULL, GetLatestSnapshot(),
							 InvalidSnapshot, false, true, 0) != SPI_OK_UPDATE)
		elog(ERROR, "could not update the catalog");
	SPI_finish();
	CommandCounterIncrement();
}

void
build_tree(Node *tree, const char *sql, const Definition *definition)
{
	SavedMode state = definition_mode_enter();
	Oid owner = definition && definition->owner ? get_role_oid(definition->owner, false)
												: BOOTSTRAP_SUPERUSERID;
	ErrorContextCallback context = {error_context_stack, describe_step, unconstify(char *, sql)};
	bool is_extension = definition && definition->classid == ExtensionRelationId;

	/* PostgreSQL decides whose rights an extension's script gets. */
	if (is_extension)
		become(owner, 0);

	error_context_stack = &context;
	PG_TRY();
	{
		PlannedStmt *statement;

		code_owner = is_extension ? BOOTSTRAP_SUPERUSERID : owner;
		statement = replay_parse(sql);
		if (tree != NULL)
			statement->utilityStmt = tree;
		if (IsA(statement->utilityStmt, UpdateStmt))
			update_catalog(sql);
		else
			replay_run(statement, sql);
	}
	PG_FINALLY();
	{
		code_owner = InvalidOid;
	}
	PG_END_TRY();
	error_context_stack = context.previous;
	definition_mode_leave(state);
}

void
build_sql(const char *sql, const Definition *definition)
{
	build_tree(NULL, sql, definition);
}

void
build_steps(Build *build, const Definition *definition, int first_stage)
{
	ListCell *cell;

	foreach (cell, definition->steps)
	{
		Step *step = lfirst(cell);

		if (step->stage > STAGE_ALTER)
		{
			step->definition = definition;
			build->late_steps = lappend(build->late_steps, step);
		}
		else if (step->stage >= first_stage)
			build_sql(step->sql, definition);
	}
}

static ObjectAddress *
find_object(const Definition *definition)
{
	ObjectAddress *object = object_by_reference(definition->reference);

	if (object == NULL)
		elog(ERROR, "%s is missing on node \"%s\"", definition->reference,
			 cluster_get()->members[cluster_get()->self].name);
	return object;
}

bool
can_be_adopted(const ObjectAddress *object, const Definition *definition)
{
	char *digest = definition_digest(object);
	char relkind = object_relkind(object);
	bool holds_data =
		object_is_table(object) || relkind == RELKIND_SEQUENCE || relkind == RELKIND_MATVIEW;

	return !holds_data && digest && strcmp(digest, definition->digest) == 0;
}

/* Returns whether the object is as the definition says already. */
static bool
check_adoption(const Build *build, const Definition *definition, const ObjectAddress *object)
{
	char relkind = object_relkind(object);
	bool can_alter = object->classId == AuthIdRelationId ||
					 object->classId == NamespaceRelationId ||
					 object->classId == DatabaseRelationId;

	if (can_be_adopted(object, definition))
		return true;
	if (!can_alter || !build->by_superuser)
		ereport(ERROR, errcode(relkind ? ERRCODE_DUPLICATE_TABLE : ERRCODE_DUPLICATE_OBJECT),
				errmsg("%s already exists on node \"%s\"", definition->reference,
					   cluster_get()->members[cluster_get()->self].name),
				errdetail("It is local to that node, and is not the same object."),
				errhint("Rename or drop it there."));
	return false;
}

bool
gives_up_its_name(const ObjectAddress *object)
{
	Oid element;

	/* Naming an operator as a commutator or negator leaves a placeholder. */
	if (object->classId == OperatorRelationId)
		return !object_is_shareable(object);

	element = object->classId == TypeRelationId ? get_element_type(object->objectId) : InvalidOid;
	return OidIsValid(element) && get_array_type(element) == object->objectId;
}

static void
create_whole(Build *build, const Definition *definition)
{
	ObjectAddress *object = object_by_reference(definition->reference);

	if (object && gives_up_its_name(object))
		object = NULL;

	if (object && check_adoption(build, definition, object))
		build->adopted = lappend(build->adopted, makeString(pstrdup(definition->reference)));
	else
	{
		build_steps(build, definition, object ? STAGE_ALTER : STAGE_CREATE);
		object = find_object(definition);
		privileges_set(object, definition->privileges);
	}
	mark_shared(object, definition->id);
}

void
build_one(Build *build, BuildAction action, const Definition *definition)
{
	if (action == BUILD_PRIVILEGES)
		privileges_set(find_object(definition), definition->privileges);
	else if (action == BUILD_CREATE && definition->reference && !definition->whole)
		create_whole(build, definition);
	else if (!definition->whole ||
			 !list_member(build->adopted, makeString(pstrdup(definition->whole))))
		build_steps(build, definition, STAGE_CREATE);
}

static int
compare_stages(const ListCell *a, const ListCell *b)
{
	int64 first = ((Step *) lfirst(a))->stage;
	int64 second = ((Step *) lfirst(b))->stage;

	return (first > second) - (first < second);
}

void
build_sort_late_steps(Build *build)
{
	list_sort(build->late_steps, compare_stages);
}

void
build_late_steps(Build *build)
{
	ListCell *cell;

	build_sort_late_steps(build);
	foreach (cell, build->late_steps)
		build_sql(((Step *) lfirst(cell))->sql, ((Step *) lfirst(cell))->definition);
}

static void
serve_build(StringInfo body, StringInfo reply)
{
	Build build = {.by_superuser = pq_getmsgbyte(body)};
	SavedMode state = definition_mode_enter();

	while (body->cursor < body->len)
	{
		BuildAction action = pq_getmsgbyte(body);
		Definition *definition = definition_read(body);

		CHECK_FOR_INTERRUPTS();
		build_one(&build, action, definition);
	}
	build_late_steps(&build);
	definition_mode_leave(state);
}

void
build_init(void)
{
	request_register(REQUEST_BUILD_OBJECTS, serve_build);
}
