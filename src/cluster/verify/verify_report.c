/*
 * verify_report.c
 *	  How the checks describe a fault, and send it to the node that returns it as a row.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "cluster/verify/internal.h"
#include "network/codec/codec.h"

static const char *const fault_names[FAULT_KIND_COUNT] = {
	[FAULT_UNREACHABLE_NODE] = "unreachable node",
	[FAULT_CATALOGS_DIFFER] = "catalogs differ",
	[FAULT_DEFINITIONS_DIFFER] = "definitions differ",
	[FAULT_MISSING_LEAF] = "missing leaf",
	[FAULT_EXTRA_LEAF] = "extra leaf",
	[FAULT_MISSHAPEN_LEAF] = "misshapen leaf",
	[FAULT_REPLICAS_DIFFER] = "replicas differ",
	[FAULT_MISPLACED_ROW] = "misplaced row",
	[FAULT_MISSING_ENTRY] = "missing directory entry",
	[FAULT_WRONG_ENTRY] = "wrong directory entry",
	[FAULT_DUPLICATE_KEY] = "duplicate chain key",
};

void
report_fault(Verification *verification, Fault fault)
{
	const char *node = fault.node != NO_NODE ? cluster_get()->members[fault.node].name : NULL;
	Datum values[] = {CStringGetTextDatum(fault_names[fault.kind]),
					  node != NULL ? CStringGetTextDatum(node) : (Datum) 0,
					  fault.object != NULL ? CStringGetTextDatum(fault.object) : (Datum) 0,
					  Int32GetDatum(fault.partition), CStringGetTextDatum(fault.detail)};
	bool nulls[] = {false, node == NULL, fault.object == NULL, fault.partition == NO_PARTITION,
					false};

	tuplestore_putvalues(verification->rows, verification->desc, values, nulls);
}

void
fault_write(StringInfo reply, FaultKind kind, const char *object, int partition, const char *detail)
{
	pq_sendbyte(reply, kind);
	string_write(reply, object);
	pq_sendint32(reply, partition);
	string_write(reply, detail);
}

void
faults_end(StringInfo reply)
{
	pq_sendbyte(reply, FAULT_KIND_COUNT);
}

void
faults_read(Verification *verification, int node, StringInfo reply)
{
	Fault fault = {.node = node};

	while ((fault.kind = pq_getmsgbyte(reply)) != FAULT_KIND_COUNT)
	{
		fault.object = string_read(reply);
		fault.partition = (int32) pq_getmsgint(reply, 4);
		fault.detail = string_read(reply);
		report_fault(verification, fault);
	}
}

char *
describe_table(const DistTable *table)
{
	Oid relid = OidIsValid(table->unique_index) ? table->unique_index
				: table->is_directory			? table->directory_of
												: table->relid;
	char *name = quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
											get_rel_name(relid));

	return table->is_directory ? psprintf("directory of %s", name) : name;
}

char *
describe_key(const DistTable *table, const Key *key, const Datum *values, const bool *nulls)
{
	StringInfoData names;
	StringInfoData texts;

	initStringInfo(&names);
	initStringInfo(&texts);
	for (int i = 0; i < key->ncolumns; i++)
	{
		const char *separator = i > 0 ? ", " : "";
		Oid output;
		bool varlena;

		getTypeOutputInfo(key->columns[i].type, &output, &varlena);
		appendStringInfo(
			&names, "%s%s", separator,
			quote_identifier(get_attname(table->relid, key->columns[i].attnum, false)));
		appendStringInfo(&texts, "%s%s", separator,
						 nulls[i] ? "null" : OidOutputFunctionCall(output, values[i]));
	}
	return psprintf("(%s)=(%s)", names.data, texts.data);
}
