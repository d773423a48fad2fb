/*
 * init.c
 *	  Sets up dumps, their restoring, and restore points.
 */
#include "postgres.h"

#include "backup/init.h"
#include "backup/labels.h"

void
backup_init(void)
{
	labels_init();
}
