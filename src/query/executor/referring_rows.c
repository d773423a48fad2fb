/*
 * referring_rows.c
 *	  A foreign key's queries on its child table, for several of the parent's rows at once.
 *
 * They run with the rights and snapshots that PostgreSQL gives its own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "query/executor/internal.h"

typedef struct Statement
{
	StringInfoData text;
	int count;
	Oid *types;
	Datum *values;
	char *nulls;
} Statement;

static Oid
collation_of(const DistTable *table, AttrNumber column)
{
	Oid type;
	int32 modifier;
	Oid collation;

	get_atttypetypmodcoll(table->relid, column, &type, &modifier, &collation);
	return collation;
}

/* Versions differ in which of two collations they use, and a PERIOD is no equality. */
bool
referring_rows_can_batch(const ForeignKey *key)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		if (get_mergejoin_opfamilies(key->operators[i]) == NIL ||
			collation_of(key->child, key->child_columns[i]) !=
				collation_of(key->parent, key->parent_columns[i]))
			return false;
	}
	return true;
}

static const char *
child_column_name(const ForeignKey *key, AttrNumber column)
{
	return quote_identifier(get_attname(key->child->relid, column, false));
}

static Statement
statement_begin(const char *verb, const ForeignKey *key)
{
	Oid child = key->child->relid;
	Statement statement = {0};

	initStringInfo(&statement.text);
	appendStringInfo(&statement.text, "%s ONLY %s", verb,
					 quote_qualified_identifier(get_namespace_name(get_rel_namespace(child)),
												get_rel_name(child)));
	return statement;
}

static void
add_condition(Statement *statement, const ForeignKey *key, TupleDesc desc, HeapTuple parent)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		int number = statement->count++;
		bool isnull;

		statement->types[number] = TupleDescAttr(desc, key->parent_columns[i] - 1)->atttypid;
		statement->values[number] = heap_getattr(parent, key->parent_columns[i], desc, &isnull);
		statement->nulls[number] = isnull ? 'n' : ' ';
		if (i > 0)
			appendStringInfoString(&statement->text, " AND ");
		generate_operator_clause(&statement->text, psprintf("$%d", number + 1),
								 statement->types[number], key->operators[i],
								 child_column_name(key, key->child_columns[i]),
								 get_atttype(key->child->relid, key->child_columns[i]));
	}
}

static void
add_conditions(Statement *statement, const ForeignKey *key, TupleDesc desc, List *parents)
{
	int count = key->ncolumns * list_length(parents);
	ListCell *cell;

	statement->types = palloc(count * sizeof(Oid));
	statement->values = palloc(count * sizeof(Datum));
	statement->nulls = palloc(count);
	foreach (cell, parents)
	{
		appendStringInfoString(&statement->text, statement->count == 0 ? " WHERE " : " OR ");
		add_condition(statement, key, desc, lfirst(cell));
	}
}

/* Returns the number of rows. */
static uint64
execute(const Statement *statement, const ForeignKey *key, LOCKMODE lock)
{
	Relation child = table_open(key->child->relid, lock);
	Snapshot latest = InvalidSnapshot;
	Snapshot crosscheck = InvalidSnapshot;
	SPIPlanPtr plan;
	uint64 count;
	int context;
	Oid user;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(child->rd_rel->relowner,
						   context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
	SPI_connect();
	plan = SPI_prepare(statement->text.data, statement->count, statement->types);
	if (IsolationUsesXactSnapshot())
	{
		CommandCounterIncrement();
		latest = GetLatestSnapshot();
		crosscheck = GetTransactionSnapshot();
	}
	if (plan == NULL || SPI_execute_snapshot(plan, statement->values, statement->nulls, latest,
											 crosscheck, false, false, 0) < 0)
		elog(ERROR, "could not run a foreign key's query on \"%s\"",
			 RelationGetRelationName(child));
	count = SPI_processed;
	SPI_finish();
	SetUserIdAndSecContext(user, context);
	table_close(child, NoLock);
	return count;
}

/* It locks nothing, so a query for one partition asks no other node. */
bool
referring_rows_exist(const ForeignKey *key, TupleDesc desc, List *parents)
{
	Statement statement = statement_begin("SELECT FROM", key);

	add_conditions(&statement, key, desc, parents);
	appendStringInfoString(&statement.text, " LIMIT 1");
	return execute(&statement, key, RowShareLock) > 0;
}

void
referring_rows_delete(const ForeignKey *key, TupleDesc desc, List *parents)
{
	Statement statement = statement_begin("DELETE FROM", key);

	add_conditions(&statement, key, desc, parents);
	execute(&statement, key, RowExclusiveLock);
}

void
referring_rows_set_null(const ForeignKey *key, TupleDesc desc, List *parents)
{
	Statement statement = statement_begin("UPDATE", key);

	for (int i = 0; i < key->ncleared; i++)
		appendStringInfo(&statement.text, "%s %s = NULL", i == 0 ? " SET" : ",",
						 child_column_name(key, key->cleared[i]));
	add_conditions(&statement, key, desc, parents);
	execute(&statement, key, RowExclusiveLock);
}
