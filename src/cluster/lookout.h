/*
 * lookout.h
 *	  Keeps this node in touch with all others.
 */
#ifndef COLOCATE_LOOKOUT_H
#define COLOCATE_LOOKOUT_H

extern void lookout_init(void);

#endif
