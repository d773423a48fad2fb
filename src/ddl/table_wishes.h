/*
 * table_wishes.h
 *	  Options of a new table that describe its place without naming it.
 */
#ifndef COLOCATE_TABLE_WISHES_H
#define COLOCATE_TABLE_WISHES_H

#include "nodes/parsenodes.h"

#include "ddl/table_layout.h"
#include "zone/zone_options.h"

/* What is left out is zero. */
typedef struct TableWishes
{
	ZoneOptions zone; /* for some zone with these partitions and replicas */
	char *partner;	  /* a table to be colocated with */
	bool any_case;	  /* the zone and the key may be named in another letter case */
	List *notices;
} TableWishes;

/* Returns false if the option is not one of these. */
extern bool table_wishes_add(TableWishes *wishes, DefElem *option);

/* Restates the wishes as options.  May create a zone, so the caller holds the DDL lock. */
extern TableOptions table_wishes_resolve(Oid relid, const TableWishes *wishes,
										 TableOptions options);

#endif
