/*
 * views.h
 *	  Sets up the views of what the cluster is doing.
 */
#ifndef COLOCATE_MONITOR_VIEWS_H
#define COLOCATE_MONITOR_VIEWS_H

extern void stat_activity_init(void);
extern void signals_init(void);
extern void lock_waits_view_init(void);
extern void partition_sizes_init(void);

#endif
