/*
 * clock.h
 *	  Deadlines and naps, on a clock that nobody can set.
 */
#ifndef COLOCATE_CLOCK_H
#define COLOCATE_CLOCK_H

/* A reading of the steady clock.  It is positive, and means nothing on another machine. */
typedef int64 Moment;

#define NEVER PG_INT64_MAX

/* Milliseconds that are never set back, and that count while the machine sleeps. */
extern Moment steady_clock(void);

static inline Moment
after_milliseconds(int64 milliseconds)
{
	return steady_clock() + milliseconds;
}

/* Zero once the deadline has passed.  The result suits WaitLatch(). */
static inline long
milliseconds_until(Moment deadline)
{
	int64 left = deadline - steady_clock();

	return (long) Min(Max(left, 0), PG_INT32_MAX);
}

static inline bool
has_lasted(Moment start, int64 milliseconds)
{
	return steady_clock() - start >= milliseconds;
}

/* Sleeps, or less if the latch is set, and then takes interrupts. */
extern void pause_for(long milliseconds);

#endif
