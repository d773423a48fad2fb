/*
 * init.h
 *	  Sets up dumps, their restoring, and restore points.
 */
#ifndef COLOCATE_BACKUP_INIT_H
#define COLOCATE_BACKUP_INIT_H

extern void backup_init(void);

#endif
