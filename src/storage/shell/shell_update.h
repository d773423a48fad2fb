/*
 * shell_update.h
 *	  The access method's updates and deletes.
 */
#ifndef COLOCATE_SHELL_UPDATE_H
#define COLOCATE_SHELL_UPDATE_H

#include "access/tableam.h"

extern void shell_update_set_methods(TableAmRoutine *methods);

#endif
