/*
 * definition.h
 *	  What another node needs in order to create an object.
 */
#ifndef COLOCATE_DEFINITION_H
#define COLOCATE_DEFINITION_H

#include "catalog/objectaddress.h"
#include "lib/stringinfo.h"

/* Steps of a later stage run once all the objects that travel together exist, by stage. */
#define STAGE_CREATE 0
#define STAGE_ALTER 1

typedef struct Step
{
	int64 stage;
	const char *sql;
} Step;

typedef struct Definition
{
	Oid classid;
	const char *reference; /* NULL if it has no name */
	const char *whole;	   /* for a part, the reference of its whole; else NULL */
	const char *owner;	   /* the role whose code its expressions are */
	const char *digest;	   /* NULL for a part */
	int64 id;			   /* see shared_id() */
	List *steps;
	List *privileges;
} Definition;

/* The caller's identity and settings, put aside while definitions are read or run. */
typedef struct PinnedState
{
	Oid user;
	int security_context;
	int guc_level;
} PinnedState;

/* Becomes a superuser, with the settings under which definitions mean one thing. */
extern PinnedState pin_state(void);
extern void unpin_state(PinnedState state);

/* Definitions are read with the state pinned. */
extern Definition *definition_of(const ObjectAddress *object);

/* Equal on two nodes if a whole and its parts are; NULL if the whole has no definition. */
extern char *definition_digest(const ObjectAddress *whole);

/* The same for one object without its parts; and for only the statements that create it. */
extern uint64 definition_hash(const Definition *definition);
extern uint64 creation_hash(const Definition *definition);

/* Has the reference, the steps and the privileges, which is enough for those two. */
extern Definition *bare_definition(const ObjectAddress *object);

extern void definition_write(StringInfo out, const Definition *definition);
extern Definition *definition_read(StringInfo in);

#endif
