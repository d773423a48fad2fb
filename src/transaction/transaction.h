/*
 * transaction.h
 *	  Sets up links, and transactions across them.
 */
#ifndef COLOCATE_TRANSACTION_H
#define COLOCATE_TRANSACTION_H

/*
 * Must precede whatever sends requests from a transaction callback: those are
 * called last to first, and nothing may be sent once the commit has begun.
 */
extern void transaction_init(void);

#endif
