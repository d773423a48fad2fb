/*
 * admission.c
 *	  Whether a server can join the cluster.
 *
 * Nodes exchange plans and values as they are stored, and merge each other's
 * sorted rows, so they must agree on much more than a protocol.
 */
#include "postgres.h"

#include "base/catalog/catalog.h"
#include "cluster/members/internal.h"

#define DATABASE_FIELDS(fields)                                                                    \
	"(SELECT concat_ws(' ', " fields ") FROM pg_database, to_jsonb(pg_database) d "                \
	"WHERE datname = current_database())"

/* What every node needs, as an SQL condition. */
static const struct
{
	const char *condition;
	const char *problem;
	const char *hint;
} requirements[] = {
	{"current_setting('is_superuser')::bool", "the connection to it is not a superuser's",
	 "Name a superuser in the connection string."},
	{"NOT pg_is_in_recovery()", "it is a standby", "Promote it first."},
	{"EXISTS (SELECT FROM pg_settings WHERE name = 'colocate.default_zone')",
	 "it has not loaded colocate", "Add colocate to its shared_preload_libraries and restart it."},
	{"current_setting('max_prepared_transactions')::int4 > 0", "it cannot prepare transactions",
	 "Set its max_prepared_transactions above zero and restart it."},
};

/* What must be the same on every node.  The version comes first, as the others rely on it. */
static const struct
{
	const char *what;
	const char *expression;
	const char *hint;
} properties[] = {
	{"PostgreSQL version", "current_setting('server_version_num')::int4 / 10000",
	 "Add a server of the same major version."},
	{"colocate version", "current_setting('" VERSION_SETTING "')",
	 "Install the same version on both, and restart the one that changes."},
	{"extension version",
	 "(SELECT coalesce(installed_version, default_version) "
	 "FROM pg_available_extensions WHERE name = 'colocate')",
	 "Install the same version on both, and run ALTER EXTENSION colocate UPDATE where it is older."},
	{"encoding", "current_setting('server_encoding')"},
	{"collation", DATABASE_FIELDS("datcollate, datctype, datlocprovider, d->>'daticulocale', "
								  "d->>'datlocale', d->>'daticurules'")},
	{"collation version", DATABASE_FIELDS("pg_database_collation_actual_version(oid)")},
	{"data layout",
	 "(SELECT concat_ws(' ', database_block_size, max_data_alignment, max_identifier_length, "
	 "float8_pass_by_value, hashtext('byte order')) FROM pg_control_init())"},
};

static const char *
only_value(List *rows)
{
	const char *value = ((CommandRow *) linitial(rows))->values[0];

	return value ? value : "none";
}

static const char *
value_there(Connection *server, const char *expression)
{
	return only_value(connection_run(server, psprintf("SELECT %s", expression), 0, NULL));
}

static const char *
value_here(const char *expression)
{
	return only_value(command_run(NODE_SET(cluster_get()->self), EFFECT_READS,
								  psprintf("SELECT %s", expression), 0, NULL));
}

/* Copies of one data directory have the same system identifier, so that cannot tell. */
static void
check_other_server(Connection *server, const char *name)
{
	const char *instance = "concat(extract(epoch FROM pg_postmaster_start_time()), "
						   "current_setting('data_directory'))";

	if (strcmp(value_there(server, instance), value_here(instance)) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot add node \"%s\": it is this server", name),
				errhint("Each node is a PostgreSQL server of its own."));
}

/* Asked without locks: a member of this cluster would wait for the DDL lock that we hold. */
static void
check_no_member(Connection *server, const char *name)
{
	List *rows;

	if (strcmp(value_there(server, "to_regclass('colocate.member') IS NULL"), "t") == 0)
		return;
	rows = connection_run(server,
						  "SELECT m.name, c.name FROM colocate.member m, colocate.cluster c "
						  "WHERE id = self AND (SELECT count(*) FROM colocate.member) > 1",
						  0, NULL);
	if (rows != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot add node \"%s\": it is already node \"%s\" of cluster \"%s\"", name,
					   ((CommandRow *) linitial(rows))->values[0],
					   ((CommandRow *) linitial(rows))->values[1]));
}

void
check_admission(Connection *server, const char *name)
{
	for (size_t i = 0; i < lengthof(requirements); i++)
		if (strcmp(value_there(server, requirements[i].condition), "t") != 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot add node \"%s\": %s", name, requirements[i].problem),
					errhint("%s", requirements[i].hint));

	for (size_t i = 0; i < lengthof(properties); i++)
	{
		const char *theirs = value_there(server, properties[i].expression);
		const char *ours = value_here(properties[i].expression);

		if (strcmp(theirs, ours) != 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot add node \"%s\": its %s differs from the cluster's", name,
						   properties[i].what),
					errdetail("Node \"%s\" has \"%s\", and node \"%s\" has \"%s\".", name, theirs,
							  cluster_get()->members[cluster_get()->self].name, ours),
					properties[i].hint ? errhint("%s", properties[i].hint) : 0);
	}
	check_other_server(server, name);
	check_no_member(server, name);
}
