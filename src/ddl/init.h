/*
 * init.h
 *	  Sets up DDL on shared objects and distributed tables.
 */
#ifndef COLOCATE_DDL_INIT_H
#define COLOCATE_DDL_INIT_H

extern void ddl_init(void);

#endif
