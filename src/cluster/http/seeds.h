/*
 * seeds.h
 *	  The servers that are to become a cluster.
 */
#ifndef COLOCATE_HTTP_SEEDS_H
#define COLOCATE_HTTP_SEEDS_H

#include "cluster/members/connection.h"

typedef struct Seed
{
	char *name;
	char *conninfo;			/* may hold a password */
	Connection *connection; /* a superuser's; NULL if the server cannot be reached */
	char *obstacle;			/* why not */
} Seed;

/* This server's. */
extern const char *seed_name(void);

/* Reads colocate.seed_nodes, and tries to connect to each.  They come in order of name. */
extern List *seeds_connect(void);

extern Seed *seed_find(List *seeds, const char *name); /* or NULL */

#endif
