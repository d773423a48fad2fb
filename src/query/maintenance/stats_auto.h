/*
 * stats_auto.h
 *	  Analyzes distributed tables when autovacuum would, had they been ordinary.
 */
#ifndef COLOCATE_STATS_AUTO_H
#define COLOCATE_STATS_AUTO_H

extern void auto_analyze_init(void);

#endif
