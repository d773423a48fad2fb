/*
 * table_checks.c
 *	  What a table must be like to be distributed, and to stay so.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "ddl/table/internal.h"
#include "network/codec/codec.h"
#include "query/planner/planner.h"
#include "storage/leaf/leaf.h"

static const char *
table_objection(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	Oid schema = RelationGetNamespace(rel);

	if (rel->rd_rel->relkind != RELKIND_RELATION &&
		rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return "Only tables can be distributed.";
	if (!RelationIsPermanent(rel))
		return "Temporary and unlogged tables are always local.";
	if (relid < FirstNormalObjectId || schema == catalog_namespace() || schema_is_hidden(schema))
		return "System tables are always local.";
	if (OidIsValid(rel->rd_rel->reloftype))
		return "Typed tables are always local.";
	return NULL;
}

/* Each node routes rows to the subtables by itself, and has its own OIDs to hash or to compare. */
static void
check_partition_key(Relation rel)
{
	PartitionKey key = RelationGetPartitionKey(rel);
	bool is_hashed = key != NULL && key->strategy == PARTITION_STRATEGY_HASH;

	for (int i = 0; key != NULL && i < key->partnatts; i++)
		if (is_hashed ? !type_is_portable(key->parttypid[i])
					  : type_holds_local_oids(key->parttypid[i]))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("distributed table \"%s\" cannot be partitioned in this way by type %s",
						   RelationGetRelationName(rel), format_type_be(key->parttypid[i])),
					errdetail("Its values are stored as OIDs, which differ between the nodes."),
					errhint("Partition by a column of another type, or an enum by LIST."));
}

void
check_table(Relation rel)
{
	const char *objection = table_objection(rel);

	if (objection)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" cannot be a distributed table", RelationGetRelationName(rel)),
				errdetail("%s", objection));
	check_partition_key(rel);
}

const char *
key_column_objection(Form_pg_attribute column)
{
	if (column->attgenerated && column->attgenerated != ATTRIBUTE_GENERATED_STORED)
		return "A virtual column has no stored value.";
	return key_type_objection(column->atttypid);
}

void
check_key(Relation rel, List *key)
{
	ListCell *cell;

	foreach (cell, key)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), lfirst_int(cell) - 1);
		const char *objection = key_column_objection(column);

		if (objection)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("column \"%s\" cannot be in the colocation key of \"%s\"",
						   NameStr(column->attname), RelationGetRelationName(rel)),
					errdetail("%s", objection), errhint("Choose other columns with COLOCATE BY."));
	}
}

Oid
chain_entry_type(Oid type)
{
	/* Passed by value, a narrower integer is a valid bigint. */
	if ((type == INT2OID || type == INT4OID) && get_typbyval(INT8OID))
		return INT8OID;
	return type == VARCHAROID ? TEXTOID : type;
}

const char *
chain_column_objection(Oid child, AttrNumber attnum, Oid parent, AttrNumber parent_attnum)
{
	const char *objection = key_type_objection(get_atttype(parent, parent_attnum));
	KeyColumn own;
	KeyColumn referred;

	if (objection)
		return objection;
	key_column_init(&own, child, attnum);
	key_column_init(&referred, parent, parent_attnum);

	if (chain_entry_type(own.type) != chain_entry_type(referred.type))
		return psprintf("Types %s and %s do not match.", format_type_be(own.type),
						format_type_be(referred.type));
	if (!collations_agree(own.collation, referred.collation))
		return "Their collations differ, and one is not deterministic.";
	if (!OidIsValid(referred.btree_family))
		return psprintf("Type %s has no order.", format_type_be(referred.type));
	return NULL;
}

static void
check_parent(Relation rel, const Layout *layout)
{
	const Zone *zone = dist_table(layout->parent)->zone;
	Oid relid = RelationGetRelid(rel);
	ListCell *own;
	ListCell *referred;

	if (zone->id != layout->zone->id)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("table \"%s\" must be in the zone of its parent \"%s\"",
					   RelationGetRelationName(rel), get_rel_name(layout->parent)),
				errhint("Put it in zone \"%s\", or colocate it by hash.", zone->name));

	forboth (own, layout->key, referred, layout->parent_key)
	{
		const char *objection =
			chain_column_objection(relid, lfirst_int(own), layout->parent, lfirst_int(referred));

		if (objection)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("key column \"%s\" of \"%s\" cannot refer to column \"%s\" of \"%s\"",
						   get_attname(relid, lfirst_int(own), false), RelationGetRelationName(rel),
						   get_attname(layout->parent, lfirst_int(referred), false),
						   get_rel_name(layout->parent)),
					errdetail("%s", objection),
					errhint("Colocate \"%s\" by hash until the columns match.",
							RelationGetRelationName(rel)));
	}
}

Oid
conflict_operator(Relation index, int column)
{
	Oid *operators;
	Oid *functions;
	uint16 *strategies;

	if (!index->rd_index->indisexclusion)
		return get_opfamily_member(index->rd_opfamily[column], index->rd_opcintype[column],
								   index->rd_opcintype[column], BTEqualStrategyNumber);
	RelationGetExclusionInfo(index, &operators, &functions, &strategies);
	return operators[column];
}

/* Whether rows that conflict in the index have the same value in a key column. */
static bool
index_pins_column(Relation index, AttrNumber attnum)
{
	KeyColumn column;

	key_column_init(&column, index->rd_index->indrelid, attnum);
	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		if (index->rd_index->indkey.values[i] == attnum &&
			op_in_opfamily(conflict_operator(index, i), column.hash_family) &&
			collations_agree(index->rd_indcollation[i], column.collation))
			return true;
	return false;
}

AttrNumber
key_column_missed_by(Relation index, const Layout *layout)
{
	ListCell *cell;

	foreach (cell, layout->key)
		if (layout->zone->npartitions > 1 && !index_pins_column(index, lfirst_int(cell)))
			return lfirst_int(cell);
	return InvalidAttrNumber;
}

static void
check_exclusion(Relation rel, Relation index, const Layout *layout)
{
	AttrNumber missed = key_column_missed_by(index, layout);

	if (missed != InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("exclusion constraint \"%s\" must include the colocation key of \"%s\"",
					   RelationGetRelationName(index), RelationGetRelationName(rel)),
				errdetail("It does not compare column \"%s\" for equality.",
						  get_attname(RelationGetRelid(rel), missed, false)),
				errhint("Add the column, choose another key, or use a zone with REPLICAS ALL."));
}

void
check_layout(Relation rel, const Layout *layout)
{
	ListCell *cell;

	check_key(rel, layout->key);
	if (OidIsValid(layout->parent))
		check_parent(rel, layout);

	foreach (cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisexclusion)
			check_exclusion(rel, index, layout);
		index_close(index, AccessShareLock);
	}
}
