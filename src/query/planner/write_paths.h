/*
 * write_paths.h
 *	  Where an INSERT, UPDATE, DELETE or MERGE runs.
 */
#ifndef COLOCATE_WRITE_PATHS_H
#define COLOCATE_WRITE_PATHS_H

#include "nodes/pathnodes.h"

/*
 * The input for a ModifyTable: an Exchange that will take the write to the
 * nodes with it, or a Dispatch if the coordinator must run it.
 */
extern Path *write_input(PlannerInfo *root, ModifyTablePath *path, Path *input);

#endif
