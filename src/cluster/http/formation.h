/*
 * formation.h
 *	  Forms a cluster of the seed nodes.
 */
#ifndef COLOCATE_HTTP_FORMATION_H
#define COLOCATE_HTTP_FORMATION_H

#include "cluster/http/response.h"

/* Leaves the request unanswered unless there is a cluster to compare it with. */
extern void answer_repeated_init(const StringInfoData *body, Response *response);

extern void answer_init(const StringInfoData *body, Response *response);

#endif
