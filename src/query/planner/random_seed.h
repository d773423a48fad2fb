/*
 * random_seed.h
 *	  Whether the session expects random() to repeat.
 */
#ifndef COLOCATE_RANDOM_SEED_H
#define COLOCATE_RANDOM_SEED_H

/* Once that is so, it stays so. */
extern bool session_is_seeded(void);

extern void random_seed_init(void);

#endif
