/*
 * owner_rights.h
 *	  Runs a table's expressions, which are its owner's code, with no more than the owner's rights.
 */
#ifndef COLOCATE_OWNER_RIGHTS_H
#define COLOCATE_OWNER_RIGHTS_H

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "base/util/compat.h"

/* What to go back to.  An abort does that by itself. */
typedef struct OwnerRights
{
	Oid user;
	int security_context;
	int settings;
} OwnerRights;

static inline OwnerRights
owner_rights_begin(Relation table)
{
	OwnerRights before = {.settings = NewGUCNestLevel()};

	GetUserIdAndSecContext(&before.user, &before.security_context);
	SetUserIdAndSecContext(table->rd_rel->relowner,
						   before.security_context | SECURITY_RESTRICTED_OPERATION);
	restrict_search_path();
	return before;
}

static inline void
owner_rights_end(OwnerRights before)
{
	AtEOXact_GUC(false, before.settings);
	SetUserIdAndSecContext(before.user, before.security_context);
}

#endif
