/*
 * participant.h
 *	  Ends a link backend's transaction as its coordinator says.
 */
#ifndef COLOCATE_PARTICIPANT_H
#define COLOCATE_PARTICIPANT_H

extern void participant_init(void);

#endif
