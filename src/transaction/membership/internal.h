/*
 * internal.h
 *	  The steps of membership/ that the files directly in src/ call.
 */
#ifndef COLOCATE_MEMBERSHIP_INTERNAL_H
#define COLOCATE_MEMBERSHIP_INTERNAL_H

#include "transaction/membership/membership.h"

/* --- epoch.c */

extern void epoch_init(void);

/* See upcalls.h. */
extern void epoch_use_placement(void);
extern void epoch_admit_request(const RequestTrailer *request);

/* --- standing.c */

extern void standing_init(void);

#endif
