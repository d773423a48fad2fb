/*
 * init.h
 *	  Dumps, their restoring, and restore points.
 */
#ifndef COLOCATE_BACKUP_INIT_H
#define COLOCATE_BACKUP_INIT_H

/* These come after the hooks of ddl/ and transaction/, so as to run before them. */
extern void labels_init(void);
extern void restore_init(void);
extern void exported_cut_init(void);
extern void restore_point_init(void);

#endif
