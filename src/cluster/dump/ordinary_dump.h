/*
 * ordinary_dump.h
 *	  Restores the dump of an ordinary database under colocate.default_zone.
 */
#ifndef COLOCATE_ORDINARY_DUMP_H
#define COLOCATE_ORDINARY_DUMP_H

#include "nodes/parsenodes.h"

/* Runs one of its statements, by calling "run" once or twice. */
extern void ordinary_dump_run(Node *statement, void (*run)(void *), void *call);

#endif
