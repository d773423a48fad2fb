/*
 * shell_scan.h
 *	  Sequential scans of a shell, which return the rows of all its partitions.
 */
#ifndef COLOCATE_SHELL_SCAN_H
#define COLOCATE_SHELL_SCAN_H

#include "access/tableam.h"

extern void shell_scan_init(TableAmRoutine *methods);

#endif
