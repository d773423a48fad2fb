/*
 * shell_toast.h
 *	  The TOAST table that holds a shell's toast.* parameters.
 */
#ifndef COLOCATE_SHELL_TOAST_H
#define COLOCATE_SHELL_TOAST_H

#include "access/tableam.h"
#include "nodes/nodes.h"

extern void shell_toast_set_methods(TableAmRoutine *methods);

/* Called before any utility statement, on every node that runs it. */
extern void shell_toast_prepare(Node *statement);

/* InvalidOid if the table has none. */
extern Oid toast_table_of(Oid relid);

#endif
