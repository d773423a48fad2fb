/*
 * clock.h
 *	  Deadlines, naps, and a clock for leases.
 */
#ifndef COLOCATE_CLOCK_H
#define COLOCATE_CLOCK_H

#include "datatype/timestamp.h"

extern TimestampTz after_milliseconds(int64 milliseconds);

/* Sleeps, or less if the latch is set, and then takes interrupts. */
extern void pause_for(long milliseconds);

/* Milliseconds that are never set back, and that count while the machine sleeps. */
extern int64 steady_clock(void);

#endif
