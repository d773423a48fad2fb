/*
 * exported_cut.h
 *	  Makes an exported snapshot cover every node, as a parallel pg_dump needs.
 */
#ifndef COLOCATE_EXPORTED_CUT_H
#define COLOCATE_EXPORTED_CUT_H

extern void exported_cut_init(void);

#endif
