/*
 * verify.h
 *	  colocate.verify(), which looks for what must never be true of a cluster.
 */
#ifndef COLOCATE_VERIFY_H
#define COLOCATE_VERIFY_H

extern void verify_init(void);

#endif
