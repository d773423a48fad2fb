/*
 * named_relations.h
 *	  Lets an Exchange be explained after a run that did not expect that.
 */
#ifndef COLOCATE_NAMED_RELATIONS_H
#define COLOCATE_NAMED_RELATIONS_H

#include "nodes/plannodes.h"

extern void list_named_relations(const PlannedStmt *statement, CustomScan *exchange);

#endif
