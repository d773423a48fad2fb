/*
 * sole_copy.h
 *	  Whether a transaction has written anything here that no other node has.
 */
#ifndef COLOCATE_SOLE_COPY_H
#define COLOCATE_SOLE_COPY_H

extern void sole_copy_init(void);

/* For a leaf without backups. */
extern void sole_copy_note_write(void);

#endif
