/*
 * maintenance.h
 *	  VACUUM and ANALYZE of distributed tables, and the planner's idea of their size.
 */
#ifndef COLOCATE_MAINTENANCE_H
#define COLOCATE_MAINTENANCE_H

extern void maintenance_init(void);

#endif
