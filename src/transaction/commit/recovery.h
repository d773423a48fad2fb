/*
 * recovery.h
 *	  Settles the prepared transactions that a crash or a lost link has left.
 */
#ifndef COLOCATE_RECOVERY_H
#define COLOCATE_RECOVERY_H

#include "base/util/node_set.h"

extern void recovery_init(void);

/*
 * Whether a branch from before the last change of placement is prepared here, that
 * some unfenced node may have committed.  Nobody is taken back meanwhile: after one
 * more fence, nobody might be heeded who knows of that commit.
 */
extern bool has_unexamined_branch(void);

#endif
