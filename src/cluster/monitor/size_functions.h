/*
 * size_functions.h
 *	  Tells users how large distributed tables and their indexes are.
 */
#ifndef COLOCATE_SIZE_FUNCTIONS_H
#define COLOCATE_SIZE_FUNCTIONS_H

/* Has plans call these in place of pg_table_size() and its relatives. */
extern void size_functions_init(void);

extern void check_right_to_call(Oid function);

#endif
