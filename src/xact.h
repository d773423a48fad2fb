/*
 * xact.h
 *	  All that happens when a transaction or subtransaction ends, in order.
 */
#ifndef COLOCATE_XACT_H
#define COLOCATE_XACT_H

extern void xact_init(void);

#endif
