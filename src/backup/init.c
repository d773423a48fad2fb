/*
 * init.c
 *	  Sets up dumps, their restoring, and restore points.
 */
#include "postgres.h"

#include "backup/exported_cut.h"
#include "backup/init.h"
#include "backup/labels.h"
#include "backup/restore.h"

void
backup_init(void)
{
	labels_init();
	restore_init();
	exported_cut_init();
}
