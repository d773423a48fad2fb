/*
 * renew_alter.h
 *	  Changes an object in place to what a definition says.
 */
#ifndef COLOCATE_RENEW_ALTER_H
#define COLOCATE_RENEW_ALTER_H

#include "ddl/statement/build.h"

/* Whether the object and the definition's are one, as far as their ids tell. */
typedef enum Kinship
{
	KIN_SAME,
	KIN_UNKNOWN,
	KIN_OTHER
} Kinship;

/* Gives the columns of a table or composite type their new names, and ignores other objects. */
extern void alter_column_names(const ObjectAddress *whole, const Definition *definition);

/* For what the creating statements say.  If it returns false, it has changed nothing. */
extern bool alter_to_match(const ObjectAddress *whole, const Definition *definition,
						   Kinship kinship, List *labels_by_age);

/* Creates a constraint of a domain that may be in use. */
extern void alter_domain_add_constraint(const Definition *definition);

/* For the rest but the parts: owner, comments, privileges, settings and memberships. */
extern void alter_attributes(Build *build, const ObjectAddress *whole,
							 const Definition *definition);

#endif
