/*
 * subjects.h
 *	  A utility statement's *subjects*, the objects that it is about, and how it is propagated.
 */
#ifndef COLOCATE_SUBJECTS_H
#define COLOCATE_SUBJECTS_H

#include "catalog/objectaddress.h"

/* What the other nodes are sent. */
typedef enum Propagation
{
	PROPAGATE_NOTHING,
	PROPAGATE_NEW_OBJECTS, /* the definitions of what it creates */
	PROPAGATE_TEXT,		   /* the statement itself */
	PROPAGATE_DROP,		   /* a DROP of its shared subjects */
	PROPAGATE_PRIVILEGES,  /* the privileges of its shared subjects */
	PROPAGATE_RESTART,	   /* a restart of the sequences of the tables that it empties */
	PROPAGATE_ROWS,		   /* the rows of the materialized view that it refreshes */
	PROPAGATE_LOCK		   /* a LOCK of its shared subjects */
} Propagation;

typedef struct Subjects
{
	Propagation propagation;
	List *objects;	  /* those that exist */
	List *mentioned;  /* other objects that the text needs on every node */
	bool always;	  /* it concerns the cluster, whatever its objects are */
	bool replaces;	  /* CREATE OR REPLACE */
	bool looks_local; /* what it creates is bound to be local */
} Subjects;

/* Keeps no locks, so the answer may be out of date until the DDL lock is held. */
extern Subjects *statement_subjects(Node *statement);

#endif
