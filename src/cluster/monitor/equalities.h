/*
 * equalities.h
 *	  Which columns of its tables a finished plan requires to be equal.
 */
#ifndef COLOCATE_EQUALITIES_H
#define COLOCATE_EQUALITIES_H

#include "nodes/plannodes.h"

typedef struct Equalities Equalities;

typedef struct EquatedColumn
{
	Index relation; /* in the range table */
	AttrNumber attnum;
	int class_number; /* the same for columns that are equal */
	bool fixed;		  /* they equal a value that is known before any row is read */
} EquatedColumn;

extern Equalities *equalities_create(void);

/* Adds the conditions of one node, or those that tie a subquery to the node that has it. */
extern void equalities_add_node(Equalities *equalities, Plan *plan);
extern void equalities_add_subplan(Equalities *equalities, Plan *plan, const SubPlan *subplan);

extern List *equalities_columns(Equalities *equalities);

#endif
