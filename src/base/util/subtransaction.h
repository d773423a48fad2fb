/*
 * subtransaction.h
 *	  Work that can be undone without failing the transaction.
 */
#ifndef COLOCATE_SUBTRANSACTION_H
#define COLOCATE_SUBTRANSACTION_H

/*
 * Runs a function in a subtransaction, which is rolled back if the function returns
 * false or fails.  Returns its error, which the caller reports or raises again, or NULL.
 */
extern ErrorData *subtransaction_run(bool (*work)(void *), void *arg);

#endif
