/*
 * verify_catalog.c
 *	  Checks that all nodes have the same catalog and the same shared objects.
 *
 * Each node states its *facts*: a name and a value, free of OIDs.  Those of
 * the other nodes are compared with this node's.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/subtransaction.h"
#include "cluster/verify/internal.h"
#include "ddl/schema/schema.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"

typedef struct Fact
{
	FaultKind kind; /* of the fault, should it differ */
	const char *name;
	const char *value;
} Fact;

static void
fact_write(StringInfo out, FaultKind kind, const char *name, const char *value)
{
	pq_sendbyte(out, kind);
	string_write(out, name);
	string_write(out, value);
}

static void
write_catalog_facts(StringInfo out)
{
	SPI_connect();
	if (SPI_execute("SELECT name, value FROM colocate.catalog_facts", true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not read the catalog");
	for (uint64 i = 0; i < SPI_processed; i++)
		fact_write(out, FAULT_CATALOGS_DIFFER,
				   SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1),
				   SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 2));
	SPI_finish();
}

static void
write_definition(StringInfo out, const ObjectAddress *object)
{
	const char *reference = object_exists(object) ? object_reference(object) : NULL;
	const char *digest;
	StringInfo value;
	ListCell *cell;

	/* The schema "public" is listed only where it has been dropped and made again. */
	if (reference == NULL || (object->classId == NamespaceRelationId &&
							  object->objectId == get_namespace_oid("public", true)))
		return;

	value = makeStringInfo();
	digest = definition_digest(object);
	if (digest != NULL)
		appendStringInfoString(value, digest);
	if (OidIsValid(object_owner(object)))
		appendStringInfo(value, " %s", GetUserNameFromId(object_owner(object), false));
	foreach (cell, privileges_of(object))
	{
		const Privileges *privileges = lfirst(cell);

		if (privileges->acl != NULL)
			appendStringInfo(value, " %d%s", privileges->attnum, privileges->acl);
	}
	fact_write(out, FAULT_DEFINITIONS_DIFFER, reference, value->data);
}

static void
write_definitions(StringInfo out)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate definition", ALLOCSET_DEFAULT_SIZES);
	CatalogScan scan;

	for (catalog_scan_begin(&scan, CATALOG_SHARED_OBJECT, 0, NULL); catalog_scan_next(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		write_definition(out, object_make(DatumGetObjectId(catalog_datum(&scan, SHARED_CLASS)),
										  DatumGetObjectId(catalog_datum(&scan, SHARED_OBJECT))));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

/* Finds the leaves and shells that no table of the catalog leads to. */
static void
write_orphans(StringInfo reply)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(classes, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
		int partition = leaf_schema_partition(class->relnamespace);
		bool is_shell = class->relam == shell_access_method();

		if (class->relkind != RELKIND_RELATION || (partition < 0 && !is_shell) ||
			dist_table(is_shell ? class->oid : leaf_parent(class->oid)) != NULL)
			continue;
		if (is_shell)
			fault_write(reply, FAULT_CATALOGS_DIFFER,
						quote_qualified_identifier(get_namespace_name(class->relnamespace),
												   NameStr(class->relname)),
						NO_PARTITION, "it is stored as a distributed table, but is in no zone");
		else
			fault_write(reply, FAULT_EXTRA_LEAF, quote_identifier(NameStr(class->relname)),
						partition, "it belongs to no distributed table");
	}
	table_endscan(scan);
	table_close(classes, AccessShareLock);
}

void
serve_describe_catalog(StringInfo body, StringInfo reply)
{
	SavedMode state = definition_mode_enter();

	/* Definitions are read as they are now, whatever the transaction's snapshot. */
	AcceptInvalidationMessages();
	PushActiveSnapshot(GetLatestSnapshot());

	write_orphans(reply);
	faults_end(reply);
	write_catalog_facts(reply);
	write_definitions(reply);

	PopActiveSnapshot();
	definition_mode_leave(state);
}

/* A table has facts of two kinds under one name. */
static int
compare_facts(const ListCell *a, const ListCell *b)
{
	const Fact *left = lfirst(a);
	const Fact *right = lfirst(b);

	if (left->kind != right->kind)
		return left->kind < right->kind ? -1 : 1;
	return strcmp(left->name, right->name);
}

static List *
read_facts(StringInfo reply)
{
	List *facts = NIL;

	while (reply->cursor < reply->len)
	{
		Fact *fact = palloc(sizeof(Fact));

		fact->kind = pq_getmsgbyte(reply);
		fact->name = string_read(reply);
		fact->value = string_read(reply);
		facts = lappend(facts, fact);
	}
	list_sort(facts, compare_facts);
	return facts;
}

/* Either fact may be NULL. */
static void
report_difference(Verification *verification, int node, const Fact *ours, const Fact *theirs)
{
	const Fact *fact = ours != NULL ? ours : theirs;
	const char *self = cluster_get()->members[cluster_get()->self].name;
	Fault fault = {fact->kind, node, fact->name, NO_PARTITION};

	if (theirs == NULL)
		fault.detail = psprintf("it lacks this, which %s has", self);
	else if (ours == NULL)
		fault.detail = psprintf("it has this, which %s lacks", self);
	else if (fact->kind == FAULT_CATALOGS_DIFFER)
		fault.detail = psprintf("it has %s, and %s has %s", theirs->value, self, ours->value);
	else
		fault.detail = psprintf("it has another definition than %s", self);
	report_fault(verification, fault);
}

static void
compare_nodes(Verification *verification, int node, List *our_facts, List *their_facts)
{
	ListCell *ours = list_head(our_facts);
	ListCell *theirs = list_head(their_facts);

	while (ours != NULL || theirs != NULL)
	{
		int order = ours == NULL ? 1 : theirs == NULL ? -1 : compare_facts(ours, theirs);
		const Fact *our = order <= 0 ? lfirst(ours) : NULL;
		const Fact *their = order >= 0 ? lfirst(theirs) : NULL;

		if (order != 0 || strcmp(our->value, their->value) != 0)
			report_difference(verification, node, our, their);
		if (our != NULL)
			ours = lnext(our_facts, ours);
		if (their != NULL)
			theirs = lnext(their_facts, theirs);
	}
}

typedef struct Descriptions
{
	NodeSet nodes;
	StringInfo *replies;
} Descriptions;

/*
 * The DDL lock keeps the catalogs still, and rolling the subtransaction back lets
 * go of it.  With a node down it cannot be had, but then nothing changes them.
 */
static bool
describe_catalogs(void *arg)
{
	const Descriptions *wanted = arg;

	if (wanted->nodes == cluster_get()->nodes)
		ddl_lock_acquire_for_placement(true);
	fan_out(wanted->nodes, REQUEST_DESCRIBE_CATALOG, EFFECT_READS, NULL, wanted->replies);
	return false;
}

void
verify_catalogs(Verification *verification)
{
	int self = cluster_get()->self;
	StringInfo replies[MAX_NODES];
	ErrorData *error;
	List *ours;

	error = subtransaction_run(describe_catalogs, &(Descriptions){verification->nodes, replies});
	if (error != NULL)
		ReThrowError(error);
	foreach_node_id (node, verification->nodes)
		faults_read(verification, node, replies[node]);

	ours = read_facts(replies[self]);
	foreach_node_id (node, verification->nodes & ~NODE_SET(self))
		compare_nodes(verification, node, ours, read_facts(replies[node]));
}
