/*
 * targets.h
 *	  Which objects a utility statement is about, and how it reaches other nodes.
 */
#ifndef COLOCATE_TARGETS_H
#define COLOCATE_TARGETS_H

#include "catalog/objectaddress.h"

typedef enum Carriage
{
	CARRY_NOTHING,
	CARRY_NEW_OBJECTS, /* the definitions of what it creates */
	CARRY_TEXT,		   /* the statement itself */
	CARRY_DROP,		   /* a DROP of its shared targets */
	CARRY_PRIVILEGES,  /* the privileges of its shared targets */
	CARRY_RESTART,	   /* a restart of the sequences of the tables that it empties */
	CARRY_ROWS,		   /* the rows of the materialized view that it refreshes */
	CARRY_LOCK		   /* a LOCK of its shared targets */
} Carriage;

typedef struct Targets
{
	Carriage carriage;
	List *objects;	  /* those that exist */
	List *mentioned;  /* other objects that the text needs on every node */
	bool always;	  /* it concerns the cluster, whatever its objects are */
	bool replaces;	  /* CREATE OR REPLACE */
	bool looks_local; /* what it creates is bound to be local */
} Targets;

/* Keeps no locks, so the answer may be out of date until the DDL lock is held. */
extern Targets *statement_targets(Node *statement);

#endif
