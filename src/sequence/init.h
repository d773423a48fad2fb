/*
 * init.h
 *	  Sets up shared sequences.
 */
#ifndef COLOCATE_SEQUENCE_INIT_H
#define COLOCATE_SEQUENCE_INIT_H

extern void sequence_init(void);

#endif
