/*
 * sequence_reads.h
 *	  Refuses to show a shared sequence's mark on a node that may have missed a grant.
 */
#ifndef COLOCATE_SEQUENCE_READS_H
#define COLOCATE_SEQUENCE_READS_H

extern void sequence_reads_init(void);

#endif
