/*
 * plan_wire.c
 *	  A plan in a form that means the same on every node.
 *
 * PostgreSQL can already print a plan and read it back, for parallel workers.
 * Only the OIDs of objects that users made differ between nodes.  The printed
 * form names each field, so we cut those OIDs out of the text and send the
 * objects' names, and the reader puts its own OIDs in their place.  Constants
 * hold no such OIDs: the planner turns those that would into arguments.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"

#include "query/executor/internal.h"

/* The fields that hold OIDs, by catalog.  plan_fields_test.py checks them against the headers. */
static const struct
{
	Oid catalog;
	const char *fields;
} oid_fields[] = {
	{TypeRelationId,
	 ":aggargtypes :aggtranstype :aggtype :array_typeid :casetype :coalescetype :coltypes "
	 ":consttype :element_typeid :firstColType :funccoltypes :funcresulttype :minmaxtype :msftype "
	 ":opresulttype :paramExecTypes :paramtype :refcontainertype :refelemtype :refrestype "
	 ":resulttype :row_typeid :type :typeId :typid :vartype :wintype "},
	{CollationRelationId,
	 ":aggcollid :array_collid :casecollid :cmpCollations :coalescecollid :colcollations :collOid "
	 ":collation :collations :constcollid :dupCollations :firstColCollation :funccolcollations "
	 ":funccollid :grpCollations :hashcollations :inRangeColl :inputcollid :inputcollids "
	 ":mergeCollations :minmaxcollid :msfcollid :opcollid :ordCollations :paramcollid "
	 ":partCollations :refcollid :resultcollid :uniqCollations :varcollid :wincollid "},
	{ProcedureRelationId,
	 ":aggfnoid :cmpfns :endInRangeFunc :funcid :hashfuncid :negfuncid :opfuncid "
	 ":startInRangeFunc :tsmhandler :winfnoid "},
	{OperatorRelationId,
	 ":cmpOperators :dupOperators :eqop :grpOperators :hashOperators :hashoperators "
	 ":indexorderbyops :opno :opnos :ordOperators :partOperators :sortOperators :sortop "
	 ":uniqOperators "},
	{OperatorFamilyRelationId, ":mergeFamilies :opfamilies "},
	{RelationRelationId, ":arbiterIndexes :indexid :relid :relid_map "},
};

#define SEPARATORS " \n\t(){}"

static Oid
catalog_of_field(const char *field, size_t length)
{
	char *entry = psprintf("%.*s ", (int) length, field);
	Oid catalog = InvalidOid;

	for (size_t i = 0; i < lengthof(oid_fields) && !OidIsValid(catalog); i++)
	{
		if (strstr(oid_fields[i].fields, entry) != NULL)
			catalog = oid_fields[i].catalog;
	}
	pfree(entry);
	return catalog;
}

/* A backslash protects the next character, and a name that starts with a digit gets one. */
static size_t
token_length(const char *token)
{
	size_t length = 0;

	while (token[length] != '\0' && strchr(SEPARATORS, token[length]) == NULL)
		length += token[length] == '\\' ? 2 : 1;
	return length;
}

/* Pieces of text alternate with objects.  No catalog stands for the end. */
static void
write_piece(StringInfo out, const char *start, const char *end, Oid catalog)
{
	pq_sendint32(out, end - start);
	pq_sendbytes(out, start, (int) (end - start));
	pq_sendint32(out, catalog);
}

void
plan_write(StringInfo out, const PlannedStmt *plan)
{
	char *text = nodeToString(plan);
	const char *unsent = text;
	const char *field = NULL;
	const char *token = text + strspn(text, SEPARATORS);

	while (*token != '\0')
	{
		size_t length = token_length(token);

		if (*token == ':')
			field = token;
		else if (field != NULL && isdigit((unsigned char) *token) &&
				 atooid(token) >= FirstUnpinnedObjectId)
		{
			Oid catalog = catalog_of_field(field, token_length(field));

			if (OidIsValid(catalog))
			{
				write_piece(out, unsent, token, catalog);
				object_write(out, catalog, atooid(token));
				unsent = token + length;
			}
		}
		token += length;
		token += strspn(token, SEPARATORS);
	}
	write_piece(out, unsent, token, InvalidOid);
	pfree(text);
}

PlannedStmt *
plan_read(StringInfo in)
{
	StringInfoData text;
	PlannedStmt *plan;

	initStringInfo(&text);
	for (;;)
	{
		int length = (int) pq_getmsgint(in, 4);
		Oid catalog;

		appendBinaryStringInfo(&text, pq_getmsgbytes(in, length), length);
		catalog = pq_getmsgint(in, 4);
		if (!OidIsValid(catalog))
			break;
		appendStringInfo(&text, "%u", object_read(in, catalog));
	}
	plan = castNode(PlannedStmt, stringToNode(text.data));
	pfree(text.data);
	return plan;
}
