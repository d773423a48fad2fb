/*
 * mixed_xids.h
 *	  Refuses to compare the xmin or xmax of rows that may be on different nodes.
 */
#ifndef COLOCATE_MIXED_XIDS_H
#define COLOCATE_MIXED_XIDS_H

#include "nodes/parsenodes.h"

extern void refuse_mixed_xids(Query *statement);

#endif
