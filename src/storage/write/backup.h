/*
 * backup.h
 *	  Applies a primary's changes to this node's copies.
 */
#ifndef COLOCATE_BACKUP_H
#define COLOCATE_BACKUP_H

#include "lib/stringinfo.h"

extern void backup_apply(StringInfo changes);
extern void backup_reset(void);

#endif
