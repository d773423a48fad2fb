/*
 * sequence.c
 *	  nextval() and its relatives, for shared sequences.
 *
 * These stand in for PostgreSQL's functions (see interpose.h).  They leave
 * local sequences to those, and shared ones too in a cluster of one.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "base/catalog/catalog.h"
#include "base/util/interpose.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/internal.h"

/* What this session knows of a sequence. */
typedef struct SessionSequence
{
	Oid relid;
	uint64 catalog_version; /* for which "shared" holds */
	bool shared;
	bool has_value;
	int64 value;
} SessionSequence;

static HTAB *session_sequences;

/*
 * lastval() must know whether a shared or a local sequence was used last, and not every use of a
 * local one passes through here.  So each value from a shared sequence also draws one from a local
 * marker sequence.  If PostgreSQL's lastval() still gives that one, the shared sequence was last.
 */
static Oid last_sequence;
static int64 last_marker;

static List *borrowed_sequences;

List *
sequences_set_borrowed(List *relids)
{
	List *previous = borrowed_sequences;

	borrowed_sequences = relids;
	return previous;
}

static Oid
marker_relid(void)
{
	return get_relname_relid("lastval_marker", catalog_namespace());
}

static SessionSequence *
session_sequence(Oid relid)
{
	SessionSequence *entry;
	bool found;

	if (session_sequences == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(SessionSequence)};

		session_sequences = hash_create("colocate sequences", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(session_sequences, &relid, HASH_ENTER, &found);
	if (!found)
		*entry = (SessionSequence){.relid = relid};
	return entry;
}

void
sequences_discard(void)
{
	hash_destroy(session_sequences);
	session_sequences = NULL;
	last_sequence = InvalidOid;
}

bool
sequence_is_shared(Oid relid)
{
	uint64 version = catalog_version();
	SessionSequence *entry;

	if (!catalog_ready() || get_rel_relkind(relid) != RELKIND_SEQUENCE)
		return false;
	entry = session_sequence(relid);
	if (entry->catalog_version != version)
	{
		entry->shared = object_is_shared(RelationRelationId, relid) &&
						get_rel_namespace(relid) != catalog_namespace();
		entry->catalog_version = version;
	}
	return entry->shared;
}

List *
shared_sequences(void)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, objects_in_catalog(RelationRelationId))
		if (sequence_is_shared(((ObjectAddress *) lfirst(cell))->objectId))
			relids = lappend_oid(relids, ((ObjectAddress *) lfirst(cell))->objectId);
	return relids;
}

void
sequences_level(NodeSet nodes)
{
	List *relids = shared_sequences();
	ListCell *cell;

	foreach (cell, relids)
		sequence_level(lfirst_oid(cell), nodes);
}

static void
check_rights(Oid relid, AclMode any_of)
{
	if (pg_class_aclcheck(relid, GetUserId(), any_of) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(relid));
}

/*
 * NULL if the call is for PostgreSQL's own function.  ACL_NO_RIGHTS skips the check of rights.  The
 * lock is the one that nextval() takes, so reserve() can keep all callers out.
 */
static Relation
open_if_shared(Oid relid, AclMode any_of, const char *function)
{
	Relation sequence;

	if (!catalog_ready())
		return NULL;
	sequence = relation_open(relid, RowExclusiveLock);
	if (!sequence_is_shared(relid) || node_set_size(cluster_get()->roster) == 1 ||
		list_member_oid(borrowed_sequences, relid))
	{
		relation_close(sequence, NoLock);
		return NULL;
	}
	if (any_of != ACL_NO_RIGHTS)
		check_rights(relid, any_of);
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	return sequence;
}

static int64
remember(Oid relid, int64 value)
{
	SessionSequence *entry = session_sequence(relid);

	entry->has_value = true;
	entry->value = value;
	return value;
}

static int64
next_value(Oid relid, bool check_permissions)
{
	AclMode any_of = check_permissions ? ACL_USAGE | ACL_UPDATE : ACL_NO_RIGHTS;
	Relation sequence = open_if_shared(relid, any_of, "nextval()");
	int64 value;

	if (sequence == NULL)
	{
		session_sequence(relid)->has_value = false;
		return nextval_internal(relid, check_permissions);
	}
	value = remember(relid, shared_nextval(sequence));
	relation_close(sequence, NoLock);
	last_marker = nextval_internal(marker_relid(), false);
	last_sequence = relid;
	return value;
}

PG_FUNCTION_INFO_V1(colocate_nextval);

Datum
colocate_nextval(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(next_value(PG_GETARG_OID(0), true));
}

/* Only C code calls this form, as contrib's autoinc does. */
static Datum
nextval_by_name(PG_FUNCTION_ARGS)
{
	RangeVar *name = makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_INT64(next_value(RangeVarGetRelid(name, NoLock, false), true));
}

PG_FUNCTION_INFO_V1(colocate_next_identity);

/* Needs no rights, like an identity column.  Its second argument keeps SQL from calling it. */
Datum
colocate_next_identity(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(next_value(PG_GETARG_OID(0), false));
}

PG_FUNCTION_INFO_V1(colocate_setval);

Datum
colocate_setval(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int64 value = PG_GETARG_INT64(1);
	bool is_called = PG_NARGS() < 3 || PG_GETARG_BOOL(2);
	Relation sequence = open_if_shared(relid, ACL_UPDATE, "setval()");

	if (sequence == NULL)
	{
		session_sequence(relid)->has_value &= !is_called;
		return DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(relid), Int64GetDatum(value),
								   BoolGetDatum(is_called));
	}
	shared_setval(sequence, value, is_called);
	relation_close(sequence, NoLock);
	if (is_called)
		remember(relid, value);
	PG_RETURN_INT64(value);
}

static Datum
current_value(Oid relid)
{
	if (!sequence_is_shared(relid) || !session_sequence(relid)->has_value)
		return DirectFunctionCall1(currval_oid, ObjectIdGetDatum(relid));
	check_rights(relid, ACL_SELECT | ACL_USAGE);
	return Int64GetDatum(session_sequence(relid)->value);
}

PG_FUNCTION_INFO_V1(colocate_currval);

Datum
colocate_currval(PG_FUNCTION_ARGS)
{
	return current_value(PG_GETARG_OID(0));
}

PG_FUNCTION_INFO_V1(colocate_lastval);

Datum
colocate_lastval(PG_FUNCTION_ARGS)
{
	Datum value = lastval(fcinfo);

	if (!OidIsValid(last_sequence) || DatumGetInt64(value) != last_marker)
		return value;
	if (get_rel_relkind(last_sequence) != RELKIND_SEQUENCE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("lastval is not yet defined in this session"));
	return current_value(last_sequence);
}

void
sequence_functions_init(void)
{
	INTERPOSE(nextval, nextval_by_name);
	INTERPOSE(nextval_oid, colocate_nextval);
	INTERPOSE(nextval_internal, next_value);
	INTERPOSE(setval_oid, colocate_setval);
	INTERPOSE(setval3_oid, colocate_setval);
	INTERPOSE(currval_oid, colocate_currval);
	INTERPOSE(lastval, colocate_lastval);
}
