/*
 * init.c
 *	  Sets up shared sequences.
 */
#include "postgres.h"

#include "sequence/init.h"
#include "sequence/sequence.h"
#include "sequence/sequence_calls.h"
#include "sequence/sequence_marks.h"

void
sequence_init(void)
{
	sequence_marks_init();
	sequence_functions_init();
	sequence_calls_init();
}
